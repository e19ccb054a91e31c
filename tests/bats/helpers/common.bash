# shellcheck shell=bash
# Loaded by every bats file: the built programs on PATH, and an empty directory and state for each case.
bats_require_minimum_version 1.5.0
: "${BATS_TEST_TIMEOUT:=300}"

ROOT=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../../..")
BIN=$(cd "$ROOT" && realpath -m "${BUILD:-build}/bin")
PATH=$BIN:$PATH:/usr/sbin:/sbin
# shellcheck source=processes.bash
source "$ROOT/tests/bats/helpers/processes.bash"

# A file that needs more defines its own setup or teardown, and calls these from it.
common_setup() {
  export HOME=$BATS_TEST_TMPDIR/home XDG_STATE_HOME=$BATS_TEST_TMPDIR/state SHELL=/bin/bash
  mkdir "$HOME" "$BATS_TEST_TMPDIR/work"
  exec </dev/null
  cd "$BATS_TEST_TMPDIR/work" || return
}

common_teardown() { end_background_jobs; }

setup() { common_setup; }
teardown() { common_teardown; }

# same GOT WANT: WANT may use backslash escapes such as \t and \n.
same() { diff <(printf '%s\n' "$1") <(printf '%b\n' "$2"); }

# contains TEXT PART...
contains() {
  local part
  for part in "${@:2}"; do
    [[ $1 == *"$part"* ]] || { printf 'expected "%s" in:\n%s\n' "$part" "$1" >&2 && return 1; }
  done
}
