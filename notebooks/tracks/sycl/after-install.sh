#!/usr/bin/env bash
# conda points icpx at this environment's standard library only while it is activated, and a
# kernel is not. Make that the default. The old file is a hard link into conda's package cache.
set -euo pipefail
cp --remove-destination "$1/bin/x86_64-conda-linux-gnu-icpx.cfg" "$1/bin/icpx.cfg"
