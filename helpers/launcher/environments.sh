# shellcheck shell=bash
# Where the environments are, when they are out of date, and how an update keeps the old one safe.
#
# Each has marker files, which hold a checksum of what it was made from. `.lab-installed` is written
# last, so an environment without it is unfinished.

checksum() { cat "$@" | cksum; }
# What installing the course copies, where the rest is only linked.
copied_files() { cat "$root/pyproject.toml" "$root"/helpers/tensortrail/notebook/editor/extension/*; }
is_installed() { [[ -f $prefix/.lab-installed ]]; }

# Prints the folder of environments for a clone at $1. conda's GCC cannot run from a path with a space.
environments_of() {
  if [[ $1 == *[[:space:]]* ]]; then
    echo "${XDG_DATA_HOME:-$HOME/.local/share}/tensortrail/$(cksum <<<"$1" | cut -d' ' -f1)"
  else
    echo "$1/.lab"
  fi
}

# Sets $environments, and brings them along if the clone has moved to or from a path with a space.
find_environments() {
  local was old
  environments=$(environments_of "$root")
  installer=$environments/installer
  was=$(cat "$root/.lab/clone" 2>/dev/null) || was=$root
  if [[ $was != "$root" && ! -e $was/lab ]]; then
    old=$(environments_of "$was")
    [[ $old != "$was/.lab" ]] || old=$root/.lab
    mkdir -p "$environments"
    for folder in "$old"/*/; do
      [[ ! -d $folder || -e $environments/$(basename "$folder") ]] || mv "${folder%/}" "$environments/"
    done
  fi
  if [[ -w $root && $(cat "$root/.lab/clone" 2>/dev/null) != "$root" ]]; then
    mkdir -p "$root/.lab"
    echo "$root" >"$root/.lab/clone"
  fi
}

# Moves a working environment aside, until `settle` knows whether the new one works.
start_afresh() {
  if is_installed; then mv "$prefix" "$prefix.old"; else rm -rf "$prefix"; fi
}

# Ends an update, even one that was killed: the old environment returns unless the new one is whole.
settle() {
  local kernels=share/jupyter/kernels
  rm -rf "$prefix.trial"
  [[ -d $prefix.old ]] || return 0
  if is_installed; then
    for kernel in "$prefix.old/$kernels"/tensortrail-*; do
      [[ ! -d $kernel ]] || { mkdir -p "$prefix/$kernels" && cp -R "$kernel" "$prefix/$kernels/"; }
    done
    [[ ! -f $prefix.old/.lab-extras ]] || touch "$prefix/.lab-extras" # wanted, and out of date
    { cat "$prefix.old/.lab-added" 2>/dev/null || true; added_packages "$prefix.old"; } >"$prefix/.lab-added"
    rm -rf "$prefix.old"
  else
    rm -rf "$prefix"
    mv "$prefix.old" "$prefix"
  fi
}

# Calls function $1, unless the marker $2 in $prefix already holds $3. Sets $status.
once() {
  status=0
  [[ $(cat "$prefix/$2" 2>/dev/null) != "$3" || -e $prefix.old ]] || return 0
  mkdir -p "$environments"
  if type -P flock >/dev/null; then # a second ./lab waits for the first
    exec 9>"$environments/busy"
    flock -n 9 || { say "waiting for another ./lab to finish its set-up" && flock 9; }
  fi
  settle
  if [[ $(cat "$prefix/$2" 2>/dev/null) != "$3" ]]; then
    logged "$prefix.log" "$1"
    if ((status == 0)); then
      # Some packages ship files that anyone may write, which on a shared machine others would run.
      find "$prefix" ! -type l -perm -o+w -exec chmod o-w {} + || say "could not protect those files"
      echo "$place" >"$prefix/.lab-place"
      echo "$3" >"$prefix/$2"
    fi
    settle
  fi
  exec 9>&-
}

# As `once`, but a failure to install $what ends the launcher, unless an older one will do.
require() {
  once "$@"
  ((status)) || return 0
  show_log "$prefix.log" "install $what"
  [[ -f $prefix/$2 ]] || exit "$status"
  say "the environment that you had is unharmed, and the next ./lab will try the update again"
  [[ $action != test ]] || die "not testing in an environment that is out of date"
  say "going on with that one"
}

follow_the_clone() {
  step "the clone has moved, so repointing $what"
  "$prefix/bin/python" -I "$launcher/relocate.py" "$(head -n 1 "$prefix/.lab-place")" "$environments" "$root"
}

# Chooses $prefix for track $1, or for the core, with the function that fills it and its checksum.
choose_environment() {
  local torch
  what="the course's environment" prefix=$environments/$route recipe=$root wanted=''
  case $route in
    conda)
      [[ -z $1 ]] || what="the $1 track" prefix=$environments/track-$1 recipe=$root/notebooks/tracks/$1
      install=install_with_conda packages=$(locked "$recipe/environment.yml")
      extra_packages=$(locked "$root/classroom/extras.yml" "$packages" 2>/dev/null)
      # With its place, because conda compiles that into some programs.
      wanted=$(echo "$prefix" | cat - "$packages" "$recipe/after-install.sh" 2>/dev/null | cksum) || true
      return
      ;;
    pip) install=install_with_pip ;;
    newest) install=install_newest_torch wanted=$(date +%F) ;;
    xpu)
      [[ $1 != sycl ]] || what="the sycl track" prefix=$environments/xpu-sycl sycl=$(sycl_release)
      install=install_xpu_wheels wanted=$xpu_index$sycl
      ;;
    system)
      find_python
      torch=$(system_torch) || true
      if [[ -n $tracks && -z $torch ]]; then
        install=install_without_torch prefix=$environments/system-without-torch
      else
        require_system_torch "$torch"
        install=install_beside_system_torch
      fi
      wanted=$("$python" -c 'import sys; print(sys.prefix, sys.version)')
      ;;
  esac
  wanted=$({ echo "$wanted" && copied_files; } | cksum)
}

# Sets $more_programs to a folder with the icpx that suits the XPU wheels, unless the PATH has it.
set_up_icpx() {
  [[ $(icpx --version 2>/dev/null) != *"Compiler $sycl."* ]] || return 0
  local prefix=$environments/xpu-icpx what="icpx $sycl"
  require install_icpx .lab-installed "$prefix $sycl"
  more_programs=$prefix/programs
}

# Sets $prefix to the environment of track $1, or of the core, and installs what it lacks.
set_up() {
  local route=$route place=$environments$'\n'$root install wanted what recipe packages extra_packages sycl=''
  [[ -z $1 || $route != pip ]] || route=conda # pip has no packages for a track
  more_programs=''
  choose_environment "$1"
  if [[ -f $prefix/.lab-place || -f $prefix.old/.lab-place ]]; then
    once follow_the_clone .lab-place "$place"
    ((status == 0)) || { show_log "$prefix.log" "repoint it" && exit "$status"; }
  fi
  require "$install" .lab-installed "$wanted"
  ((status == 0)) || return 0
  if [[ $route == conda ]]; then
    require link_course .lab-course "$(copied_files | cksum)"
  elif [[ $platform == Linux* ]] && wants_clang; then
    logged "$prefix.log" fetch_clang
    ((status == 0)) || say "could not fetch clang (see $prefix.log), so cells will be slower"
  fi
  [[ -z $sycl ]] || set_up_icpx
  if [[ -z $1 && (-n $extras || -f $prefix/.lab-extras) ]]; then
    what="the extras"
    require install_extras .lab-extras "$(checksum - "${extra_packages:-/dev/null}" <<<"$wanted")"
  fi
  restore_added_packages
}
