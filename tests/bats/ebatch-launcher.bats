#!/usr/bin/env bats
# Jobs on agents. Here a launcher is a local command; tests/bats/slurm has real ones.
# shellcheck disable=SC2016
load helpers/common
load helpers/ebatch

# In a job: the id of its agent, which is its supervisor's parent.
AGENT='$(ps -o ppid= -p $PPID)'

@test "agents are long-lived, and jobs run in our directory with all their features" {
  run -1 --separate-stderr ebatch -j2 -k --tag --joblog log --launcher 'echo >>started; echo welcome; cd /; env' \
    'echo $PWD; echo err >&2; [ {} != 7 ]' ::: {1..20}
  same "$output" "$(seq 20 | sed "s,$,\t$PWD,")"
  same "${stderr-}" "$(seq -f $'%.0f\terr' 20)"
  (($(wc -l <started) <= 2))
  same "$(logged log 2 | sort -u)" "$(uname -n)"
  seq 200000 | ebatch -j2 -k --launcher env --pipe --block 200K cat | cmp - <(seq 200000)
  run -1 ebatch -j1 --launcher env --timeout 0.2 ::: 'sleep 1000'
  contains "$output" 'job 1 timed out'
  run -0 ebatch -j1 --launcher env ::: 'sleep 1000 &>/dev/null &'
  contains "$output" 'left in the background'
}

@test "each launcher gets agents, and one that stays queued holds nothing up" {
  run -0 ebatch -j3 --launcher 'env AT=a' --launcher 'sleep 1000;' --launcher 'env AT=b' \
    'touch $AT; until [ -e a -a -e b ]; do sleep 0.02; done # {}' ::: 1 2 3
  [ -z "$output" ]
}

@test "a job whose agent dies or freezes runs again, and its output comes once" {
  for signal in KILL STOP; do
    run -0 --separate-stderr ebatch -j1 --lease 2 --launcher env ::: \
      "echo once; if mkdir $signal 2>/dev/null; then echo \$\$ >job; kill -$signal $AGENT; sleep 1000; fi"
    same "$output" once
    contains "${stderr-}" 'job 1 lost its agent'
    gone "$(<job)"
  done
}

@test "a quiet job keeps its lease" {
  run -0 ebatch -j1 --lease 2 --launcher env ::: 'sleep 2.5'
  [ -z "$output" ]
}

@test "a job that kills every agent fails alone" {
  run -1 ebatch -j1 --launcher env ::: "kill -9 $AGENT; sleep 1000" 'echo fine'
  contains "$output" 'lost 3 agents' fine
}

@test "a launcher that fails is named with its own words" {
  run -255 ebatch -j2 --launcher 'echo no route >&2; false' ::: true
  same "$output" "ebatch: launcher 'echo no route >&2; false' exited with status 1: no route\nebatch: no agent could be started"
}

@test "no agent's job outlives the run" {
  for signal in TERM KILL; do
    ebatch -j1 --launcher env ::: "$(endless_tree $signal)" &
    await "[ -e $signal ]"
    kill -s $signal $!
    await "gone $(<$signal)"
  done
}
