# shellcheck shell=bash disable=SC2034 # measure reads $before
# Many short jobs, where the runner's own cost is all there is to see.

seq 3000 >numbers
sed 's,^,/bin/echo ,' numbers >lines
seq 30000 | sed 's,^,/bin/echo ,' >more-lines
same_output='sort -n other | cmp - <(sort -n got)'

before='rm -f log'
ours '3,000 short jobs, 8 at a time, with a job log' 'ebatch -j8 --joblog log <lines >got'
peer 'xargs -P' xargs 'xargs -P8 -n1 /bin/echo <numbers >other' "$same_output"
peer 'xargs sh -c' xargs 'xargs -P8 -d "\n" -n1 sh -c <lines >other' "$same_output"
peer rush rush 'rush -j8 {} <lines >other' "$same_output"
peer 'GNU parallel' parallel 'parallel --will-cite -j8 --joblog log <lines >other' "$same_output"
variant -j1 'ebatch -j1 --joblog log <lines >other' "$same_output"
variant -j2 'ebatch -j2 --joblog log <lines >other' "$same_output"
RUNS=1 variant '10 times the jobs' 'ebatch -j8 --joblog log <more-lines >got' 'sort -n got | cmp - <(seq 30000)'
before=
