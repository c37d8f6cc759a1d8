# shellcheck shell=bash
# What the launcher prints: a line for each step, with everything else in a log.

say() { printf 'lab: %s\n' "$*" >&2; }
die() { say "$@"; exit 1; }

# Names the next step of what `logged` is running.
step() { say "$@"; echo "$*" >&3; }

# Runs a command with its output in the file $1, and sets $status.
# Not for use under `if` or `||`, where bash would ignore the command's own errors.
logged() {
  local log=$1
  shift
  set +e
  (set -e; "$@") 3>&1 >"$log" 2>&1 </dev/null | show_steps >&2
  status=${PIPESTATUS[0]}
  set -e
  ((status != 130)) || exit 130
}

# Prints each step, then a dot for every three seconds that it takes.
show_steps() {
  local label began='' patience=3
  ((BASH_VERSINFO[0] > 3)) || patience=86400 # macOS's bash reports a time-out as the end
  while :; do
    if read -r -t "$patience" label; then
      [[ -z $began ]] || echo " $((SECONDS - began)) s"
      printf 'lab: %s ' "$label"
      began=$SECONDS
    elif (($? > 128)); then
      printf .
    else
      break
    fi
  done
  [[ -z $began ]] || echo " $((SECONDS - began)) s"
}

show_log() {
  tail -n 25 "$1" | sed 's/^/    /' >&2
  say "could not $2. The whole log is $1"
}
