#!/usr/bin/env bash
# Builds Kompute into the environment $1: the C++ library, and kp, its Python package.
# Neither comes ready-built, and kp's source package holds both.
set -euo pipefail

prefix=$1
version=0.9.0
sha256=98e583dc6e9731ff6d7a3e3317817e4d93f7b2945929619e29a56325db279949

# A build is stale once this script, or a package that it compiled against, has changed.
stamp=$prefix/share/kompute-built
wanted=$({
  cat "$0"
  printf '%s\n' "$prefix"/conda-meta/{python,fmt,libvulkan-headers,gxx}-[0-9]*.json
} | cksum)
[[ $(cat "$stamp" 2>/dev/null) != "$wanted" ]] || exit 0
rm -f "$stamp"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

quietly() {
  "$@" >log 2>&1 || { cat log >&2; exit 1; }
}

echo "Building Kompute $version (about a minute)" >&2
pip=("$prefix/bin/python" -m pip)
echo "kp==$version --hash=sha256:$sha256" >requirements.txt
quietly "${pip[@]}" download --no-deps --no-build-isolation --no-binary kp -r requirements.txt
tar -xf "kp-$version.tar.gz"

# kp's setup.py takes no CMake options, but both builds read this file and these variables.
# One translation unit parses vulkan.hpp once, where ten would parse it ten times.
cat >settings.cmake <<'CMAKE'
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O1 -DNDEBUG" CACHE STRING "")
# setup.py means to pass this, but lacks a comma, and CMake may find another Python.
set(PYTHON_EXECUTABLE "$ENV{CMAKE_PREFIX_PATH}/bin/python" CACHE FILEPATH "")
CMAKE
export CMAKE_TOOLCHAIN_FILE=$scratch/settings.cmake CMAKE_PREFIX_PATH=$prefix
export CXX=$prefix/bin/g++ LDFLAGS=-Wl,-rpath,$prefix/lib
export CXXFLAGS=-w # Kompute builds with -Werror
# Left on, these would clone from GitHub what the environment already has.
export KOMPUTE_OPT_USE_BUILT_IN_{FMT,PYBIND11,VULKAN_HEADER}=OFF
export KOMPUTE_OPT_DISABLE_VULKAN_VERSION_CHECK=ON KOMPUTE_PYTHON_NUM_PARALLEL_THREADS=2

quietly cmake -S "kp-$version" -B library -DCMAKE_BUILD_TYPE=Release -DKOMPUTE_OPT_LOG_LEVEL=Off \
  -DCMAKE_INSTALL_PREFIX="$prefix" -DCMAKE_INSTALL_LIBDIR=lib
quietly cmake --build library --target install
KOMPUTE_OPT_INSTALL=OFF quietly "${pip[@]}" install --no-deps --no-build-isolation \
  --force-reinstall "./kp-$version"
quietly "$prefix/bin/python" -c 'import kp'

echo "$wanted" >"$stamp"
