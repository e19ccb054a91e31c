#!/usr/bin/env bats
# ebatch --launcher on a real Slurm cluster.
# shellcheck disable=SC2016
load ../helpers/common
load ../helpers/ebatch

# The jobs wait until every node has one. Then node2 is lost, with its job half done. What is left of
# the cluster then copies a binary file.
lose_a_node() {
  set -e
  seq 30 | ebatch -j3 -k --lease 5s --joblog log --launcher 'srun --exact -N1 -n1 -c1' \
    'echo begin {}; touch "on-$(uname -n)"; until [ -e go ]; do sleep 0.05; done; echo end {}' >out 2>err &
  await '[ -e on-node1 ] && [ -e on-node2 ] && [ -e on-node3 ]' 120
  "$CLUSTER" --lose node2
  await 'grep -q "lost its agent" err'
  touch go
  wait $!
  ebatch -j1 -k --launcher 'srun -w node1' --pipe --block 100K cat <"$(command -v ebatch)" >copy
}

@test "every job is done once although a node is lost, and any bytes pass through srun" {
  export CLUSTER=$ROOT/tests/bats/helpers/slurm-cluster
  export -f lose_a_node await
  "$CLUSTER" bash -c lose_a_node 3>&-
  same "$(<out)" "$(seq 30 | sed 's/.*/begin &\nend &/')"
  same "$(logged log 1,7)" "$(seq -f $'%.0f\t0' 30)"
  same "$(logged log 2 | sort -u)" 'node1\nnode3'
  cmp copy "$BIN/ebatch"
  contains "$(<err)" 'lost its agent on node2'
}
