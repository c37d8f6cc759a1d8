#!/bin/sh
# bare_machine.sh FOLDER PROGRAM [ARGUMENT...]
# Runs FOLDER/PROGRAM where the only files are FOLDER, this machine's C library, /proc and an empty
# /tmp. The mounts are private, and end with the program. Exits with 77 if they are not allowed.
set -eu
if [ $# -lt 2 ] || [ ! -x "$1/$2" ]; then
  echo "usage: bare_machine.sh FOLDER PROGRAM [ARGUMENT...], with PROGRAM such as bin/alarm" >&2
  exit 2
fi
root=$(mktemp -d)
trap 'rmdir "$root"' EXIT
private="unshare --mount --map-root-user"
if ! $private mount -t tmpfs none "$root" 2>/dev/null; then
  echo "This machine does not allow a private mount namespace." >&2
  exit 77
fi

$private sh -euc '
  root=$1 folder=$2 program=$3
  shift 3
  mount -t tmpfs none "$root"
  mkdir "$root/app" "$root/proc" "$root/tmp"
  mount --bind "$folder" "$root/app"
  mount --rbind /proc "$root/proc"
  libc=$(env -i ldd /bin/sh | grep -o "/[^ ]*/libc\.so\.6")
  cp -L --parents /lib64/ld-linux-x86-64.so.2 "$root"
  for name in c.so.6 m.so.6 dl.so.2 rt.so.1 pthread.so.0 util.so.1; do
    cp -L --parents "${libc%/*}/lib$name" "$root"
  done
  exec env -i "$(PATH=$PATH:/usr/sbin:/sbin command -v chroot)" "$root" "/app/$program" "$@"
' bare_machine "$root" "$@"
