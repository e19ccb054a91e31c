# shellcheck shell=bash disable=SC2034,SC2119 # measure reads $before
# Many callers at once. Each holder of the lock adds one to a count in a file, so an overlap would lose a call.

source "$ROOT/tests/bats/helpers/govern.bash"
at_exit+=(kill_redis kill_etcd)

# callers NUMBER CALLS LINE
callers() { echo "for _ in {1..$1}; do for _ in {1..$2}; do $3; done & done; wait"; }
add="sh -c 'read n <count; echo \$((n + 1)) >count'"
before='echo 0 >count'

locked=$(callers 16 50 "govern run lock --slots 1 -- $add")
ours '16 callers take one lock 50 times each' "$locked"
(($(<count) == 800))
peer flock flock "$(callers 16 50 "flock lock $add")" '(($(<count) == 800))'
bound 'the commands, one at a time' "$(callers 1 800 "$add")"

start_settled_redis
ours 'The same in Redis' "$locked"
(($(<count) == 800))
cli="redis-cli -u $GOVERN_STORE"
peer 'a loop of redis-cli SET NX' redis-cli \
  "$(callers 16 50 "until [[ \$($cli set lock 1 nx ex 30) ]]; do sleep 0.05; done; $add; $cli del lock >/dev/null")" '(($(<count) == 800))'
kill_redis

start_settled_etcd
ours 'The same in etcd, 10 times each' "$(callers 16 10 "govern run lock --slots 1 -- $add")"
(($(<count) == 160))
peer 'etcdctl lock' etcdctl "$(callers 16 10 "etcdctl --endpoints $ETCD lock lock -- $add")" '(($(<count) == 160))'
ours 'One caller takes it 80 times' "$(callers 1 80 "govern run lock --slots 1 -- $add")"
peer 'etcdctl lock' etcdctl "$(callers 1 80 "etcdctl --endpoints $ETCD lock lock -- $add")" '(($(<count) == 80))'
kill_etcd

GOVERN_STORE=$SCRATCH/store
before=': >calls'
ours '16 callers share 4 slots, 3 times each' "$(callers 16 3 "govern run pool --slots 4 -- sh -c 'echo >>calls'")"
peer "GNU parallel's sem" sem "$(callers 16 3 "PARALLEL_HOME=\$PWD sem --will-cite --fg -j4 --id pool 'echo >>calls'")" \
  '(($(wc -l <calls) == 48))'
before=
