#!/usr/bin/env bats
# ebatch --govern: a stored policy, applied to each job.
# shellcheck disable=SC2016
load helpers/common
load helpers/ebatch
load helpers/servers
load helpers/govern

teardown() { common_teardown && kill_redis; }

setup() {
  common_setup
  export GOVERN_STORE=$BATS_TEST_TMPDIR/govern
  mkdir "$GOVERN_STORE"
}

@test "two batches share a policy's slots, here or on agents" {
  govern policy db --slots 1
  alone='mkdir held && echo $GOVERN_FENCE >>fences && sleep 0.02 && rmdir held # {}'
  seq 6 | ebatch -j3 --govern db "$alone" &
  seq 6 | ebatch -j3 --govern db --launcher env "$alone"
  wait $!
  sort -cnu fences
  same "$(wc -l <fences)" 12
}

@test "a new policy changes a running batch" {
  govern policy api --rate 1/1h
  ebatch --govern api touch ::: a b c &
  await '[ -e a ]'
  [ ! -e b ]
  govern policy api --rate 100/s
  wait $!
  [ -e c ]
}

@test "a batch holds no slot while it waits for its own rate" {
  govern policy db --slots 1
  ebatch -j2 --rate 1/1h --govern db touch ::: a b &
  await '[ -e a ]'
  govern run db --wait 20s -- true
  govern run db --wait 20s -- true
  same "$(govern stat db --json | jq .passed)" 3
}

@test "a name without a policy is an error" {
  govern policy crawl --rate 100/s
  run -255 ebatch --govern crwal touch ::: ran
  contains "$output" crwal 'no policy'
  govern run crwal --quota 1/1d -- true
  run -75 govern run crwal --quota 1/1d -n -- true
  run -255 ebatch --govern crwal touch ::: ran
  [ ! -e ran ]
  ebatch --govern crawl/images ::: true
  govern policy crawl --clear
  ebatch --govern crawl ::: true
}

@test "a job that loses its lease has not failed, and runs again" {
  start_settled_redis
  govern policy db --slots 1
  briefly ebatch --govern db --joblog log ::: 'echo once; [ -e first ] || { echo $$ >first; sleep 1000; }' >out 2>said 3>&- &
  await '[ -s first ]'
  kill -STOP $!
  await "gone $(<first)"
  kill -CONT $!
  wait $!
  same "$(<out) $(logged log 7,8)" 'once 0\t0'
  contains "$(<said)" 'lost the lease'
}

@test "a switch stops the run, and --resume runs the jobs later" {
  govern off api
  run -255 ebatch --govern api --joblog log echo ::: a b
  contains "$output" 'is switched off' --resume
  [ -z "$(logged log 7)" ]
  govern on api
  same "$(ebatch -k --govern api --joblog log --resume echo ::: a b)" 'a\nb'
}

@test "failing jobs open the breaker, which leaves the others unfailed" {
  govern policy api --breaker 2 --cool 1h
  run -255 ebatch -j1 --govern api --joblog log 'echo {} >>ran; false' ::: 1 2 3 4 5
  same "$(<ran) $(logged log 1)" '1\n2 1\n2'
}

@test "a job that probes the breaker lets the rest of the list through" {
  govern policy api --breaker 1 --cool 1ms
  run -1 ebatch --govern api ::: false
  run -0 ebatch -j4 -k --govern api 'sleep 0.1; echo' ::: 1 2 3 4
  same "$output" "$(seq 4)"
}

@test "a stored timeout and tries are stronger than the options" {
  govern policy slow --timeout 200ms
  run -1 ebatch --govern slow --timeout 1h ::: 'sleep 1000'
  contains "$output" 'timed out after 200ms'
  govern policy flaky --retries 2
  run -1 ebatch --govern flaky --retries 9 ::: 'echo try >>tries; false'
  same "$(<tries)" 'try\ntry'
}

@test "a signal ends the wait for a permit" {
  govern policy api --rate 1/1h
  ebatch --govern api touch ::: a b &
  await '[ -e a ]'
  kill $!
  await "gone $!" 5
  [ ! -e b ]
}
