# shellcheck shell=bash
# Beside each environment file NAME.yml is NAME.lock.yml, which names every package exactly.

lock_of() { echo "${1%.yml}.lock.yml"; }

# A lock's first line. It changes with anything in the sources but comments and spacing.
lock_heading() {
  echo "# Written by ./lab lock, from sources with checksum $(sed 's/#.*//' "$@" | tr -d '[:space:]' | cksum)"
}

# Prints the lock of $1, which may add to the file $2, or else $1 itself.
locked() {
  local lock
  lock=$(lock_of "$1")
  if [[ $platform == "Linux x86_64" && $(head -n 1 "$lock" 2>/dev/null) == "$(lock_heading "$@")" ]]; then
    echo "$lock"
  else
    echo "$1"
  fi
}

write_lock() {
  local pins
  step "locking ${1#"$root"/}"
  pins=$(PYTHONPATH=$root/helpers/tensortrail/system "$installer/bin/python" "$launcher/lock.py" "$@")
  printf '%s\n' "$(lock_heading "$@")" "$pins" >"$(lock_of "$1")"
}

write_locks() {
  get_installer
  if [[ -z $tracks || -n $all ]]; then
    write_lock "$root/environment.yml"
    write_lock "$root/classroom/extras.yml" "$root/environment.lock.yml"
    write_lock "$root/helpers/tensortrail/cpp/support/clang.yml"
  fi
  for track in ${tracks:-$(every_track)}; do
    write_lock "$root/notebooks/tracks/$track/environment.yml"
  done
}

renew_locks() {
  [[ $platform == "Linux x86_64" ]] || die "the locks are for Linux on x86-64, so renew them there"
  mkdir -p "$environments"
  logged "$environments/lock.log" write_locks
  ((status == 0)) || { show_log "$environments/lock.log" "renew the locks"; exit "$status"; }
}
