# shellcheck shell=bash
# A comparison is `ours`, and then a `peer` for each rival. Each runs a shell line, after $before if that is set.

# The seconds for which the machine's processors have been busy since it started.
machine_time() { awk -v hz="$(getconf CLK_TCK)" '/^cpu / { printf "%.2f", ($2 + $3 + $4 + $7 + $8) / hz }' /proc/stat; }

# measure LINE: sets `seconds` to the best time, and `megabytes` to the peak of the largest process. `busy` is the
# processor time of that run's line, and `elsewhere` that of all other processes, which are mainly its servers.
# A line may time itself, and write the seconds to the file `own-time`, so that an interpreter's start does not count.
measure() {
  local run started ended machine
  for ((run = 0; run < ${RUNS:-3}; run++)); do
    eval "${before-}"
    machine=$(machine_time) started=$EPOCHREALTIME
    command time -o peak -f '%M %U %S' bash -o pipefail -ec "$1"
    ended=$EPOCHREALTIME
    [[ ! -e own-time ]] || started=0 ended=$(<own-time)
    echo "$started $ended $(<peak) $machine $(machine_time)" >>runs
    rm -f own-time
  done
  read -r seconds busy elsewhere megabytes < <(awk 'NR == 1 || $2 - $1 < best { best = $2 - $1; busy = $4 + $5; all = $7 - $6 }
    $3 > peak { peak = $3 } END { print best, busy, (all > busy ? all - busy : 0), int(peak / 1024) }' runs)
  rm runs
}

row() {
  printf '  %-36s %7.3f s %6.2f s of CPU, %5.2f s elsewhere %5d MB  %s\n' "$1" "$seconds" "$busy" "$elsewhere" "$megabytes" "${2-}"
}
ratio() { awk "BEGIN { printf \"%.2fx\", $1 / $2 }"; }

# ours TITLE LINE
ours() {
  printf '\n%s\n' "$1"
  measure "$2"
  our_seconds=$seconds
  row Millrace
}

# peer NAME PROGRAM LINE CHECK: CHECK is shell code that fails unless the two have the same result.
peer() {
  if ! command -v "$2" >/dev/null; then
    printf '  %-36s %s is not installed\n' "$1" "$2"
    return
  fi
  measure "$3"
  eval "$4" || { echo "Millrace and $1 disagree" >&2 && return 1; }
  row "$1" "$(ratio "$seconds" "$our_seconds")"
}

# bound NAME LINE: a part of the job that no tool can leave out. No ratio to the last peer can exceed the one printed.
bound() {
  local peer_seconds=$seconds
  measure "$2"
  row "Bound: $1" "allows $(ratio "$peer_seconds" "$seconds") at most"
}

# variant NAME LINE [CHECK]: Millrace again, with other options or input.
variant() {
  measure "$2"
  eval "${3-}" || { echo "the result of Millrace, $1 is wrong" >&2 && return 1; }
  row "Millrace, $1" "takes $(ratio "$seconds" "$our_seconds") as long"
}
