# What is particular to each store: where the directory is, and a Redis that is killed or frozen.
# shellcheck disable=SC2030,SC2031
load helpers/common
load helpers/servers
load helpers/govern

setup() {
  common_setup
  unset GOVERN_STORE
}

teardown() {
  common_teardown
  kill_redis
}

opens_fixture() {
  same "$(govern policy team)" '--rate 1/3650d --quota 2/3650d --slots 2 --breaker 1 --cool 3650d'
  same "$(govern get --with-version 'a key')" '2\ttwo\nlines'
  same "$(govern stat --json | jq -r '"\(.name) \(.passed) \(.failed) \(.breaker) \(.switch)"')" \
    'paused 0 0 closed off\nteam 1 1 open on\nteam/api 1 1 closed on'
}

@test "the store is private, and the same under cron as at login" {
  hold login govern run lock --slots 1
  run -75 env -i HOME="$HOME" "$BIN/govern" run lock --slots 1 -n -- /bin/true
  same "$(find "$HOME/.local/state/millrace" -perm /077)" ''
  [ ! -e "$XDG_STATE_HOME" ]
}

@test "a mistyped store is refused, and nothing is created for it" {
  touch file
  for store in file file/store lokcs 127.0.0.1:6379 redis//:secret@host 'host/jobs?sentinel-password=secret'; do
    GOVERN_STORE=$store run -69 govern run lock --slots 1 -- touch ran
    contains "$output" GOVERN_STORE
    [[ $output != *secret* ]]
  done
  start_redis
  kill_redis
  run -69 govern run api --rate 1/s -- touch ran
  contains "$output" 'never reached'
  same "$(ls)" file
}

@test "locks, periods and switches outlast the removal of the store's files, or of the store" {
  store=$HOME/.local/state/millrace/govern
  govern off paused
  govern off resumed
  govern on resumed
  hold holder govern run lock --slots 1
  holder=$!
  hold winner govern run nightly --once 3650d
  for clean in "find $store -type f -delete" "rm -r $store"; do
    $clean
    run -75 govern run lock --slots 1 -n -- touch ran
    govern run nightly --once 3650d -- touch ran
    run -75 govern run paused -- touch ran
    govern run resumed -- true
  done
  touch holder.go winner.go
  wait "$holder"
  wait $!
  govern run nightly --once 3650d -- touch ran
  [ ! -e ran ]
  govern run lock --slots 1 -- sh -c 'rm -r "$0"; govern run lock --slots 1 -n -- true' "$store"
}

@test "finished periods, limits and settings come back after a cleaner, and what was reset or removed does not" {
  export GOVERN_STORE=$PWD/store
  mkdir store
  govern set colour red
  govern set gone soon
  govern unset gone
  govern off paused
  for name in kept forgotten; do
    govern run $name --once 3650d -- true
    govern run $name/quota --quota 1/d -- true
    run -1 govern run $name/breaker --breaker 1 --cool 1d -- false
  done
  govern run rate --rate 1/d -- true
  for name in forgotten{,/quota,/breaker}; do govern reset "$name"; done
  rm -r store
  mkdir store
  same "$(govern stat --json paused | jq -r .switch)" off
  same "$(govern run kept --once 3650d -- echo again 2>&1)" ''
  run -75 govern run kept/quota --quota 1/d -n -- true
  run -75 govern run kept/breaker --breaker 1 --cool 1d -- true
  run -75 govern run rate --rate 1/d -n -- true
  same "$(govern get colour --with-version)" '1\tred'
  run -1 govern get gone
  same "$(govern run forgotten --once 3650d -- echo again)" again
  govern run forgotten/quota --quota 1/d -n -- true
  govern run forgotten/breaker --breaker 1 --cool 1d -- true
}

@test "a user without a usable home keeps a lock through a cleaner, and cron gets no mail" {
  export GOVERN_STORE=$PWD/store
  mkdir store
  export HOME=/dev/null
  hold holder govern run lock --slots 1
  rm store/*
  run -75 govern run lock --slots 1 -n -- true
  same "$(govern run job --once 1d --quota 1/d -- echo ran 2>&1)" ran
}

@test "when govern and its supervisor are both killed, the lock lasts as long as the command's children" {
  govern run lock --slots 1 -- sh -c 'echo $PPID >parent; sleep 1000 & echo $! >child; wait' 3>&- &
  await '[ -s child ]'
  kill -STOP $!
  kill -KILL "$(cat parent)" $!
  ends_with 137 $!
  await "gone $(cat parent)"
  run govern run lock --slots 1 -n -- true
  kill "$(cat child)"
  same "$status" 75
  govern run lock --slots 1 --wait 1m -- true
}

# bats test_tags=needs-root
@test "what root creates in a user's home or store is that user's" {
  ((EUID == 0)) || skip 'only root can create files for another user'
  chown 61001:61001 "$HOME"
  govern policy job --slots 1
  govern run job --once 1d --cache 1h -- true
  same "$(find "$HOME" ! -user 61001 -o ! -group 61001)" ''
}

# bats test_tags=needs-root
@test "a group's directory is shared whatever the umask, and any other stays private" {
  ((EUID == 0)) || skip 'only root can act as other users'
  chmod a+x "$BATS_RUN_TMPDIR"
  install "$BIN/govern" .
  as() { setpriv --reuid "$1" --regid "$1" --groups 61000 ./govern "${@:2}"; }
  umask 077
  export GOVERN_STORE=$PWD/store
  install -d -g 61000 -m 770 store
  as 61001 run job --slots 1 -- true
  run -69 as 61002 run job --slots 1 -- true
  remedy=${output#*group: }
  remedy=${remedy%)}
  eval "${remedy/GROUP/61000}"

  hold holder govern run job --slots 1
  run -75 as 61002 run job --slots 1 -n -- true
  contains "$(as 61001 show job)" "pid $! "
  for user in 61001 61002; do as $user run daily --once 3650d -- id -u; done >ran
  as 61002 reset daily
  for user in 61002 61001; do as $user run daily --once 3650d -- id -u; done >>ran
  for user in 61001 61002; do as $user run whoami --cache 1h -- id -u; done >>ran
  same "$(xargs <ran)" '61001 61002 61001 61002'
  same "$(find store -type f ! -perm 660)" ''

  state=$(grep -lx job store/state-*)
  echo mine >private
  ln -sf "$PWD/private" "$state"
  govern run job -- true
  same "$(<private)" mine
}

# bats test_tags=uninstrumented
@test "--tz follows a zone's calendar, also when it is stored and inherited, whatever TZ says" {
  at() { TZ=UTC faketime "$1" env TZ=America/Lima govern "${@:2}"; }
  govern policy team --once 1d --tz Europe/Berlin
  for time in '10-25 21:58' '10-25 22:01' '10-26 22:58' '10-26 23:01'; do
    at "2031-$time" run team/report -- echo "$time"
  done >ran
  same "$(<ran)" '10-25 21:58\n10-25 22:01\n10-26 23:01'
  same "$(govern policy team)" '--once 1d --tz Europe/Berlin'
  at '2031-05-04 14:58' run api --quota 1/d --fixed --tz Asia/Tokyo -n -- true
  at '2031-05-04 15:01' run api --quota 1/d --fixed --tz Asia/Tokyo -n -- true
  run -75 at '2031-05-05 14:58' run api --quota 1/d --fixed --tz Asia/Tokyo -n -- true
}

@test "version 1 of the state opens, in a directory and in Redis" {
  cp -r "$ROOT/tests/fixtures/govern/v1" store
  GOVERN_STORE=store opens_fixture
  start_redis
  for record in store/*-*; do
    kind=$(basename "${record%-*}")
    name=$(sed -n '2s/%20/ /; 2p' "$record")
    redis -x set "govern:$kind:$name" <"$record"
  done
  opens_fixture
  redis set govern:policy:team 'govern 2 whatever'
  run -69 govern run team/api -- true
  contains "$output" 'govern:policy:team has format version 2'
}

# bats test_tags=uninstrumented
@test "a period that version 1 has finished is not run again" {
  cp -r "$ROOT/tests/fixtures/govern/v1-once" store
  for time in '04 20:00' '05 10:00'; do
    GOVERN_STORE=store TZ=UTC faketime "2031-05-$time" govern run nightly --once 1d -- echo "$time"
  done >ran
  same "$(<ran)" '05 10:00'
}

# bats test_tags=uninstrumented
@test "a permit loads no library but the C library" {
  govern policy job --slots 1 --once 1d
  for call in 'govern run job -- /bin/true' 'ebatch --govern job /bin/true ::: a'; do
    # shellcheck disable=SC2086
    strace -e openat -o opened $call
    same "$(grep -v ENOENT opened | grep -oE 'lib[^/"]*\.so[.0-9]*' | grep -E 'curl|ssl|crypto|cctz')" ''
  done
  same "$(ldd "$BIN/govern" | awk '/=>/ { print $1 }')" libc.so.6
}

@test "the Debian package depends on the libraries that are loaded at run time" {
  packages=$(grep -rhoP 'SharedLibrary \w+\{"[^"]+", "\K[^"]+' "$ROOT/lib")
  [ -n "$packages" ]
  for package in $packages; do contains "$(grep ^loaded= "$ROOT/packaging/make-deb")" "$package ("; done
}

@test "under cron, the end of a command does not hang up on a script that has a stopped process" {
  run -0 setsid -w bash -c 'sleep 600 & stopped=$!
    until [[ $(ps -o comm= -p $stopped) == sleep ]]; do :; done
    kill -STOP $stopped
    until [[ $(ps -o state= -p $stopped) == T ]]; do :; done
    govern run lock --slots 1 -- true
    ps -o state= -p $stopped
    kill -KILL $stopped'
  same "$output" T
}

@test "whoever kills govern by name spares the process that ends its tree" {
  same "$(govern run lock --slots 1 -- sh -c 'ps -o comm=,args= -p $PPID' | xargs)" 'supervisor millrace-supervisor'
}

# bats test_tags=uninstrumented
@test "the command gets our descriptors and ignored signals, and of govern's own only its lock" {
  show='ls /proc/$$/fd; grep ^SigIgn /proc/$$/status'
  same "$(env --ignore-signal=HUP govern run api --retries 2 -- sh -c "$show" 7</dev/null)" \
    "$(env --ignore-signal=HUP --default-signal=PIPE sh -c "$show" 7</dev/null)"
  same "$(govern run lock --slots 1 -- find /proc/self/fd/ -lname "$HOME*" -printf '%l\n')" \
    "$(realpath "$HOME/.local/state/millrace/govern/lock")"
}

@test "the URL gives a password and a database, and a wrong password is no outage" {
  start_redis --requirepass 'se@cret/%'
  GOVERN_STORE=redis://:se%40cret%2F%25@127.0.0.1:$REDIS_PORT/3 govern set key value
  same "$(redis -a 'se@cret/%' -n 3 keys '*:key')" govern:setting:key
  for store in redis://:wrong-secret@127.0.0.1:$REDIS_PORT/3 "$GOVERN_STORE"; do
    GOVERN_STORE=$store run -69 govern run api --rate 1/s -- true
    [[ $output != *secret* ]]
  done
  GOVERN_STORE=rediss://:secret@127.0.0.1:$REDIS_PORT run -2 govern get key
  contains "$output" TLS
}

@test "Redis forgets all but policies and settings by itself" {
  start_settled_redis
  govern policy api --rate 5/s
  govern run api --slots 1 --once 1d --cache 1m -- true
  for key in $(redis keys '*' | sort); do echo "$(cut -d: -f2 <<<"$key") $(($(redis ttl "$key") > 0))"; done >expiring
  same "$(uniq expiring | xargs)" 'cache 1 epoch 0 once 1 policy 0 state 1'
}

@test "a lease is renewed, also after the connection was cut" {
  start_settled_redis
  hold holder briefly govern run lock --slots 1
  redis client kill type normal
  run -75 govern run lock --slots 1 --wait 4.5s -- true
  touch holder.go
  wait $!
}

@test "a holder that cannot renew ends its tree, and exits 125" {
  start_settled_redis
  briefly govern run lock --slots 1 --fallback 'touch fell' -- \
    sh -c 'trap "" TERM; setsid sleep 1000 & echo $! >child; wait' 2>said 3>&- &
  await '[ -s child ]'
  signal_redis STOP
  await "gone $(cat child)"
  signal_redis CONT
  ends_with 125 $!
  contains "$(cat said)" 'lost the lease on "lock"'
  [ ! -e fell ]
}

@test "a frozen holder's command is gone before the lease passes on" {
  start_settled_redis
  hold frozen briefly govern run lock --slots 1
  kill -STOP $!
  govern run lock --slots 1 --wait 1m -- sh -c '! kill -0 "$(cat frozen)"'
  kill -CONT $!
  ends_with 125 $!
}

# restart_redis [OPTION...]: the URL keeps its lease.
restart_redis() {
  local url=$GOVERN_STORE
  kill_redis
  start_redis "$@"
  GOVERN_STORE=$url
}

# survives COMMAND...: it makes Redis lose a running holder, whom another host must not join.
survives() {
  govern off paused
  hold holder govern run lock --slots 1 --once 3650d
  holder=$!
  before=$(tr '\0' '\n' <"/proc/$(cat holder)/environ" | sed -n 's/^GOVERN_FENCE=//p')
  "$@"
  on_host new govern run lock --once 3650d -- touch ran 3>&- &
  run -75 on_host new govern run lock --slots 1 -n -- touch ran
  wait $!
  touch holder.go
  wait "$holder"
  run -75 on_host new govern run paused -- touch ran
  [ ! -e ran ]
  (($(on_host new govern run lock --slots 1 --wait 1m -- printenv GOVERN_FENCE) > before))
}

@test "a holder keeps its lock and its period through an empty restart" {
  start_settled_redis
  GOVERN_STORE+='?lease=4s'
  survives restart_redis
}

@test "-n waits for a new Redis, which has no holder to fear, but not for one that has just restarted" {
  start_redis
  GOVERN_STORE+='?lease=1s' govern run lock --slots 1 -n -- true
  kill_redis
  start_redis
  GOVERN_STORE+='?lease=1h'
  for options in '--slots=1 -n' '--slots=1 --wait=30m' '--once=1d -n'; do
    read -ra words <<<"$options"
    run -75 govern run lock "${words[@]}" -- true
    contains "$output" 'has restarted'
  done
  govern run api --rate 1/s -n -- true
}

@test "a holder keeps them through a restart from an old snapshot" {
  start_settled_redis --dir "$PWD"
  GOVERN_STORE+='?lease=4s'
  govern on paused
  redis save
  survives restart_redis --dir "$PWD"
}

@test "a holder keeps them through a flush, with only the commands that the manual lists" {
  start_settled_redis
  commands=$(sed -n 's/^\.Dl ACL SETUSER .*secret //p' "$ROOT/man/govern.1")
  read -ra rules <<<"$commands"
  redis acl setuser govern on '>secret' "${rules[@]}"
  GOVERN_STORE="redis://govern:secret@127.0.0.1:$REDIS_PORT/0?lease=4s"
  survives redis flushall
  GOVERN_STORE=${GOVERN_STORE/\/0/\/1}
  govern run data --cache 1h -- true
  govern reset data
  govern stat
  same "$(redis acl log)" ''
}

@test "a replica is refused, and once promoted grants no lock while a holder of its old master may run" {
  start_settled_redis --repl-diskless-sync-delay 0
  GOVERN_STORE+='?lease=4s'
  port=$(free_port)
  redis-server --bind 127.0.0.1 --port "$port" --save '' --replica-read-only no \
    --replicaof 127.0.0.1 "$REDIS_PORT" >replica.log 3>&- &
  await "redis-cli -p $port exists govern:epoch: 2>&1 | grep -qx 1"
  on_replica() { GOVERN_STORE="redis://127.0.0.1:$port?lease=4s" govern run lock --slots 1 --wait 1m -- "$@"; }
  run -69 on_replica true
  contains "$output" 'it is a replica'
  redis-cli -p "$port" replicaof no one
  hold holder govern run lock --slots 1
  kill_redis
  on_replica sh -c '! kill -0 "$(cat holder)"'
}

@test "what Redis has lost comes back from any host's copy, and what was removed does not" {
  start_redis
  govern off paused
  govern off resumed
  govern set colour red
  govern set gone soon
  govern run api --quota 1/h -- true
  on_host stale govern get gone
  govern on resumed
  govern unset gone
  on_host worker govern run unrelated -- true
  redis flushall
  run -75 on_host worker govern run paused -- true
  on_host stale govern run unrelated -- true
  run -75 govern run api --quota 1/h -n -- true
  on_host stale govern run resumed -- true
  run -1 on_host stale govern get gone
  same "$(on_host new govern get colour)" red
  kill_redis
  run -75 on_host new govern run paused -- true
}

@test "a Redis that may evict is refused" {
  start_redis --maxmemory 16mb
  for policy in allkeys-lru volatile-ttl; do
    redis config set maxmemory-policy $policy
    run -69 govern run lock --slots 1 -- true
    contains "$output" "maxmemory-policy is $policy"
  done
  redis config set maxmemory 0
  govern run api -- true
}

@test "when Redis is down, locks refuse and the rest goes on from the local copy" {
  start_redis
  govern set colour red
  govern off paused
  govern policy api --rate 1/h --burst 2
  govern run api -n -- true
  GOVERN_STORE+='?lease=3s' govern join web a:1 3>&- &
  await '[ "$(govern members web)" = a:1 ]'
  kill_redis

  run -69 govern run lock --slots 1 -- touch ran
  contains "$output" "redis://127.0.0.1:$REDIS_PORT"
  run -69 govern run nightly --once 1d -- touch ran
  run -75 govern run paused -- touch ran
  [ ! -e ran ]
  run -69 govern set colour blue
  run -69 govern on paused
  run -69 govern get unseen
  same "$(govern get colour)" red
  govern run api -n -- true
  run -75 govern run api -n -- true
  sleep 1 # The listing's lease runs out.
  same "$(govern run call --pick web -- printenv GOVERN_ADDR)" a:1

  start_redis
  await '[ "$(govern members web)" = a:1 ]'
}

@test "a member that had died does not come back with an outage" {
  start_redis
  briefly govern join web a:1 3>&- &
  await '[ -n "$(govern members web)" ]'
  kill -KILL $!
  await '[ -z "$(govern members web)" ]'
  kill_redis
  run -75 govern run call --pick web -- true
}

@test "a frozen Redis is down as well" {
  start_redis
  govern set colour red
  signal_redis STOP
  govern get colour >got 3>&- &
  run -69 govern run lock --slots 1 -- true
  contains "$output" 'no answer'
  wait $!
  same "$(cat got)" red
}

@test "a run that cannot be recorded for --once says so" {
  start_settled_redis
  hold winner briefly govern run nightly --once 1d
  kill_redis
  touch winner.go
  status=0
  wait $! || status=$?
  # On a slow machine the lease runs out first.
  ((status == 69 || status == 125))
}
