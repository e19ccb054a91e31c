#!/usr/bin/env bats
# mr-coord on a real Slurm cluster of three nodes.
# shellcheck disable=SC2016 # The commands of jobs are expanded by their own shells.
load ../helpers/common

export CLUSTER=$ROOT/tests/bats/helpers/slurm-cluster

@test "a job outlives the loss of one node in three, with a fourth worker in the queue" {
  mkdir in
  for number in {1..9}; do seq "$number" 9 900 >"in/$number"; done
  # Each node holds a map until node2 is gone, so node2 is certain to be lost with one.
  cat >map <<'END'
touch "on-$(hostname)"
until [ -e lost ]; do sleep 0.05; done
echo reporter:counter:test,maps,1 >&2
cat
END
  cat >job <<'END'
mr-coord --launcher 'srun --exact -N1 -n1 -c1' -j4 --lease 3s --stats --map 'sh map' --reduce cat -o out in 2>stats &
until [ -e on-node1 ] && [ -e on-node2 ] && [ -e on-node3 ]; do sleep 0.05; done
"$CLUSTER" --lose node2
while pgrep -f 'slurmd -D -N node2' >/dev/null; do sleep 0.05; done
touch lost
wait $!
END
  timeout 200 "$CLUSTER" bash job 3>&- || { cat stats && false; }
  sort -n out/mr-out-* | cmp - <(seq 900)
  grep 'counter: test,maps 9' stats
  grep -E 'faults: [1-9][0-9]* retries' stats
}

@test "the sbatch example counts words" {
  echo 'a b a' >words
  timeout 200 "$CLUSTER" sbatch --wait --ntasks=3 "$ROOT/examples/mapreduce/wc.sbatch" out words 3>&-
  same "$(sort out/mr-out-*)" 'a\t2\nb\t1'
}

@test "a job that failed keeps its tasks in the next allocation" {
  echo a | tee 1 2 3
  echo 'import json, sys; sys.stdout.write(sys.stdin.read())' >map.py
  cat >job <<'END'
#!/bin/bash
mr-coord --launcher 'srun --exact -N1 -n1 -c1' -j1 --attempts 1 --agg count -o out 1 2 3 \
  --map 'echo >>maps; [ $map_input_file != 3 ] || [ -e go ] || exit 9; python3 map.py'
END
  timeout 200 "$CLUSTER" bash -c 'sbatch --wait job; touch go; : >maps; sbatch --wait job' 3>&-
  same "$(cat out/mr-out-*) $(wc -l <maps)" 'a\t3 1' || { cat slurm-*.out && false; }
}
