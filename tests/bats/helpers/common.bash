# shellcheck shell=bash
# Loaded by every bats file: the built programs on PATH, and an empty directory and state for each case.
bats_require_minimum_version 1.5.0
: "${BATS_TEST_TIMEOUT:=300}"

ROOT=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../../..")
BIN=$(cd "$ROOT" && realpath -m "${BUILD:-build}/bin")
PATH=$BIN:$PATH:/usr/sbin:/sbin

# A file that needs more defines its own setup or teardown, and calls these from it.
common_setup() {
  export HOME=$BATS_TEST_TMPDIR/home XDG_STATE_HOME=$BATS_TEST_TMPDIR/state SHELL=/bin/bash
  mkdir "$HOME" "$BATS_TEST_TMPDIR/work"
  exec </dev/null
  cd "$BATS_TEST_TMPDIR/work" || return
}

# Ends what a case left in the background, with all its children.
common_teardown() {
  local pid
  for pid in $(jobs -p); do
    disown "$pid"
    end_tree "$pid"
  done 2>/dev/null || true
}

setup() { common_setup; }
teardown() { common_teardown; }

end_tree() {
  local child
  kill -STOP "$1" || return 0
  for child in $(pgrep -P "$1"); do end_tree "$child"; done
  kill -KILL "$1"
}

# same GOT WANT: WANT may use backslash escapes such as \t and \n.
same() { diff <(printf '%s\n' "$1") <(printf '%b\n' "$2"); }

# contains TEXT PART...
contains() {
  local part
  for part in "${@:2}"; do
    [[ $1 == *"$part"* ]] || { printf 'expected "%s" in:\n%s\n' "$part" "$1" >&2 && return 1; }
  done
}

# await CONDITION [SECONDS]: evaluates the shell code until it succeeds.
await() {
  local deadline=$((SECONDS + ${2:-60}))
  until eval "$1"; do
    ((SECONDS < deadline)) || { echo "gave up waiting for: $1" >&2 && return 1; }
    sleep 0.05
  done
}

# gone PID: the process has ended, whether or not its parent has collected it.
gone() { [[ $(ps -o state= -p "$1") != [^Z]* ]]; }
