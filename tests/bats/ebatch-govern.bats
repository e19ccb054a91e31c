#!/usr/bin/env bats
# ebatch --govern: a stored policy, applied to each job.
# shellcheck disable=SC2016
load helpers/common
load helpers/ebatch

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

@test "refused jobs fail with 75, and --resume-failed runs them later" {
  govern off api
  run -2 ebatch --govern api --joblog log echo ::: a b
  contains "$output" 'job 1 was refused'
  same "$(logged log 7)" '75\n75'
  govern on api
  same "$(ebatch -k --govern api --joblog log --resume-failed echo ::: a b)" 'a\nb'
}

@test "failing jobs open the breaker" {
  govern policy api --breaker 2 --cool 1h
  run -5 ebatch -j1 --govern api 'echo {} >>ran; false' ::: 1 2 3 4 5
  same "$(<ran)" '1\n2'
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
