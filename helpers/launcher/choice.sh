# shellcheck shell=bash
# Which route a command takes, and what the user is told of it.

# A track has a record of its own, since most cannot take the route that suits the core.
record_of() { echo "$root/.lab/route${1:+-$1}"; }

# Sets $route, unless an option has.
settle_route() {
  local first why=''
  read -r first _ <<<"$tracks"
  if [[ -z $route && $action != lock && -f $(record_of "$first") ]]; then
    route=$(<"$(record_of "$first")")
    why=", as last time (./lab --conda goes back to the CPU)"
  elif [[ -z $route ]]; then
    route=conda
    [[ $platform != Darwin* ]] || route=pip # conda-forge has no GCC 14 for it
    [[ $action =~ ^(run|lock)$ ]] || mention_gpu_torch || mention_intel_gpu
  fi
  [[ -z $why && ! $action =~ ^(start|test)$ ]] || say "using $(describe_route)$why"
  [[ $route != xpu || ! $action =~ ^(start|test)$ ]] || mention_inductors_needs
}

describe_route() {
  case $route in
    conda) echo "conda-forge's torch, for the CPU" ;;
    pip) echo "PyPI's torch (--pip)" ;;
    newest) echo "the newest torch (--newest)" ;;
    system) echo "the active Python's torch (--system)" ;;
    xpu) echo "the XPU wheels (--xpu)" ;;
  esac
}

# Called once track $1, or the core, is set up. To try --pip or --newest changes nothing.
remember_route() {
  [[ -w $root/.lab ]] || return 0
  case $action:$route in
    *:xpu | *:system) echo "$route" >"$(record_of "$1")" ;;
    start:conda) rm -f "$(record_of "$1")" ;;
  esac
}

# Reads torch's version file, since importing it would take seconds.
mention_gpu_torch() {
  python3 - 2>/dev/null <<'PYTHON' || return 1
import importlib.util, os, runpy, sys
folder = os.path.dirname(importlib.util.find_spec("torch").origin)
build = runpy.run_path(os.path.join(folder, "version.py"))
sys.exit(not any(build.get(gpu) for gpu in ("xpu", "cuda", "hip")))
PYTHON
  say "your Python already has a GPU build of torch: add --system to use that one"
}

mention_intel_gpu() {
  [[ -d $environments/$route ]] || ! grep -qs 0x8086 /sys/class/drm/card*/device/vendor ||
    say "this machine has an Intel GPU: if it is an Arc or a Data Center GPU, add --xpu to use it"
}

# No wheel has these. Inductor uses $CXX, and looks in the environment too. SPIR-V needs no ocloc.
mention_inductors_needs() {
  "${CXX:-g++}" -I"$environments/xpu/include" -E -xc++ -include level_zero/ze_api.h /dev/null &>/dev/null ||
    say "compiling a model needs g++ and Level Zero's headers (Debian, Ubuntu: apt install g++ libze-dev)"
  [[ ${TORCHINDUCTOR_XPU_KERNEL_FORMAT:-} == spv ]] || type -P ocloc >/dev/null ||
    say "compiling a model needs ocloc (Debian, Ubuntu: apt install intel-ocloc)"
}
