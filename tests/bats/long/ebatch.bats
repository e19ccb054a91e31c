#!/usr/bin/env bats
# A million jobs, or $EBATCH_JOBS. Costs are CPU time, and are compared with those of a tenth of the list.
load ../helpers/common
load ../helpers/ebatch

# measure NAME COUNT OPTION...: runs that many jobs, and writes the CPU seconds and peak kilobytes to NAME.
measure() {
  seq "$2" | /usr/bin/time -f '%U %S %M' -o cost ebatch -j8 -k --joblog "log-$2" "${@:3}" basename >>"out-$2"
  awk '{ print $1 + $2, $3 }' cost >"$1"
  echo "# $1: $2 jobs, CPU seconds and kilobytes: $(<"$1")" >&3
}

# holds SMALL LARGE CONDITION: an awk condition on the two measurements.
holds() { paste "$1" "$2" | awk "{ cpu = \$1; memory = \$2; cpu10 = \$3; memory10 = \$4; exit !($3) }"; }

@test "a million jobs take linear time and constant memory, and resuming them linear time" {
  jobs=${EBATCH_JOBS:-1000000}
  measure small $((jobs / 10))
  measure large "$jobs"
  holds small large 'cpu10 < 20 * cpu && memory10 < memory + 4000'

  measure small-resumed $((jobs / 10)) --resume
  measure large-resumed "$jobs" --resume
  holds small-resumed large-resumed 'cpu10 < 20 * (cpu + 0.02)'
  cmp "out-$jobs" <(seq "$jobs")
  cmp <(logged "log-$jobs" 1) <(seq "$jobs")

  same "$({ seq "$jobs" -1 1 && echo new; } | ebatch --resume --rest-only --joblog "log-$jobs" basename)" new
}
