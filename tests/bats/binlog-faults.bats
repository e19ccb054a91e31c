#!/usr/bin/env bats
# binlog-fetch when its connection, its source or its reader fails.

load helpers/common
load helpers/servers
load helpers/proxy
load helpers/stream

setup_file() { start_source source --sync-binlog=1 --binlog-ignore-db=unlogged; }
teardown_file() { stop_servers; }

setup() {
  common_setup
  set -o pipefail
  fresh_table
}

DUMP='^\x12.{10}binlog'

# follow [URL]: in the background, into ./stream and ./messages.
follow() {
  binlog-fetch --from "$START" "${1:-$(url source)}" >stream 2>messages 3>&- &
  await 'grep -q start stream'
}

await_rows() { await "[[ \$(inserted <stream) == '$1' ]]"; }
changes() { grep -v '"op":"commit"'; }

@test "a connection that is cut after any event loses and doubles nothing" {
  sql source "USE $DB; BEGIN; INSERT INTO t VALUES (1,'a'); UPDATE t SET s='b'; COMMIT"
  rotate
  sql source "USE $DB; ALTER TABLE t ADD n INT;
    XA START 'x'; INSERT INTO t (id) VALUES (2); XA END 'x'; XA PREPARE 'x'; XA COMMIT 'x'; DELETE FROM t WHERE id=1"
  fetch "$START" >want
  same "$(inserted <want)" '1 2'
  start_proxy source
  for ((events = 0; ; ++events)); do
    arm_fault source cut server $events "$DUMP"
    binlog-fetch --from "$START" --until now "$(proxy_url source)" >got 2>messages
    diff <(changes <want) <(changes <got)
    same "$(last_position <got)" "$(last_position <want)"
    [[ -s messages ]] || break
    same "$(grep -c reconnecting messages)" 1
  done
  ((events > 20))
}

@test "heartbeats expose a connection that went silent inside a transaction" {
  insert 1 2
  start_proxy source
  arm_fault source freeze server 5 "$DUMP"
  follow "$(proxy_url source)"
  await_rows '1 2'
  contains "$(<messages)" 'no heartbeat' reconnecting
}

@test "it outlives a crash of the source, whose table ids then repeat, and says so once" {
  sql source "CREATE TABLE $DB.other (n TINYINT, id INT)"
  follow
  insert 1
  await_rows 1
  crash_server source
  await 'grep -q reconnecting messages'
  restart_server source
  sql source "INSERT INTO $DB.other VALUES (0,2)"
  insert 3
  await_rows '1 2 3'
  same "$(wc -l <messages)" 1
  same "$(binlog-fetch --from "$START" "$SERVERS"/source/data/binlog.0* | inserted)" '1 2 3'
}

@test "with --until it gives up on a source that stays away" {
  start_proxy source
  proxy=$!
  binlog-fetch --from "$START" --until 2037-01-01 --retry-for 1s "$(proxy_url source)" >stream 2>messages 3>&- &
  await 'grep -q start stream'
  kill $proxy
  status=0
  wait $! || status=$?
  same $status 1
  contains "$(<messages)" 'gave up after 1'
  run -1 grep '"op":"end"' stream
}

@test "a wrong password or an absent server fails at once" {
  run -1 binlog-fetch --from now "mysql://tester:wrong-secret@127.0.0.1:$(port source)"
  contains "$output" 'Access denied'
  [[ $output != *wrong-secret* && ${#lines[@]} == 1 ]]
  run -1 binlog-fetch --from now "mysql://tester@127.0.0.1:$(free_port)"
  same ${#lines[@]} 1
}

@test "a source that does not log every change is refused at the start" {
  sql source 'CREATE DATABASE unlogged'
  run -1 fetch "$START"
  run -1 fetch now
  fetch now --exclude 'unlogged.*' >/dev/null
  sql source 'DROP DATABASE unlogged'
  contains "$output" binlog-ignore-db "--exclude 'unlogged.*'"
  sql source 'SET GLOBAL binlog_format=MIXED'
  run -1 fetch now
  sql source 'SET GLOBAL binlog_format=ROW'
  contains "$output" 'needs binlog_format=ROW'
}

# bats test_tags=needs-mariadb
@test "a replica that does not log what it applies is refused" {
  is_mariadb || skip 'MySQL logs it by default'
  sql source "CHANGE MASTER 'elsewhere' TO MASTER_HOST='127.0.0.1', MASTER_PORT=$(free_port)"
  fetch "$START" >/dev/null # It has an address, but has never replicated.
  sql source "CHANGE MASTER 'elsewhere' TO MASTER_LOG_FILE='binlog.000001'"
  run -1 fetch snapshot
  local copying=$output
  run -1 fetch "$START"
  sql source "RESET SLAVE 'elsewhere' ALL"
  contains "$copying" log_slave_updates
  contains "$output" log_slave_updates 'RESET REPLICA ALL'
  fetch "$START" >/dev/null
}

# bats test_tags=needs-mariadb
@test "a former replica is read only by a user who can see that it no longer is one" {
  is_mariadb || skip 'MySQL shows that to every reader'
  sql source "SET sql_log_bin = 0; CREATE USER plain@'127.0.0.1' IDENTIFIED BY 'pw';
    GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO plain@'127.0.0.1'; SET GLOBAL gtid_slave_pos = '9-9-9'"
  plain() { binlog-fetch --from "$START" --until now "mysql://plain:pw@127.0.0.1:$(port source)"; }
  run -1 plain
  contains "$output" 'SLAVE MONITOR'
  sql source "SET sql_log_bin = 0; GRANT SLAVE MONITOR ON *.* TO plain@'127.0.0.1'"
  run -0 plain
  sql source "SET GLOBAL gtid_slave_pos = ''"
}

@test "a MEMORY table that a restart emptied is emptied in the stream" {
  sql source "CREATE TABLE $DB.cache (id INT) ENGINE=MEMORY; INSERT INTO $DB.cache VALUES (1)"
  local since
  since=$(position_now)
  crash_server source
  restart_server source
  contains "$(fetch "$since" --include "$DB.*" | jq -r 'select(.op == "ddl").sql')" TRUNCATE cache
}

@test "--from now does not wait for ever for a prepared transaction" {
  sql source "XA START 'a'; INSERT INTO $DB.t (id) VALUES (1); XA END 'a'; XA PREPARE 'a'"
  run -1 fetch now
  sql source "XA ROLLBACK 'a'"
  contains "$output" "X'61',X'',1 is still prepared"
}

@test "two readers do not evict each other" {
  binlog-fetch --from "$START" "$(url source)" >other 2>other-messages 3>&- &
  await 'grep -q start other'
  follow
  insert 1
  await_rows 1
  await 'grep -q after other'
  same "$(cat messages other-messages)" ''
}

@test "SIGTERM ends the stream at a commit, also in the middle of a transaction" {
  sql source "USE $DB; INSERT INTO t VALUES (1, REPEAT('a', 2000000)), (2, REPEAT('a', 2000000))"
  insert 3
  mkfifo pipe
  binlog-fetch --from "$START" "$(url source)" >pipe 3>&- &
  exec {reader}<pipe
  await "dd bs=4096 count=1 status=none <&$reader >>stream; grep -q after stream"
  kill -TERM $!
  cat <&$reader >>stream
  wait $!
  same "$(jq -r .op stream | uniq | tail -3 | paste -sd' ')" 'insert commit end'
  same "$(inserted <stream), $(fetch "$(last_position <stream)" | inserted)" '1 2, 3'
}

@test "a reader that stalls past net_write_timeout loses nothing" {
  sql source 'SET GLOBAL net_write_timeout=1'
  for id in {1..12}; do echo "INSERT INTO $DB.t VALUES ($id, REPEAT('a', 3000000));"; done | sql source
  mkfifo pipe
  fetch "$START" >pipe 2>messages 3>&- &
  exec {reader}<pipe
  await "[[ \$(sql source \"SELECT 1 FROM information_schema.processlist WHERE command = 'Binlog Dump' AND time > 2\") ]]"
  same "$(inserted <&$reader)" "$(echo {1..12})"
  wait $!
  same "$(<messages)" ''
}

@test "it leaves quietly when its reader does, even while the source is idle" {
  run -141 bash -o pipefail -c "binlog-fetch --from now '$(url source)' | head -1 >/dev/null"
  same "$output" ''
}

# bats test_tags=uninstrumented
@test "a transaction larger than memory spills, and leaves no file" {
  sql source "USE $DB; CREATE TABLE big (id INT, s LONGTEXT AS (REPEAT('a', 1000000)) VIRTUAL);
    INSERT INTO big (id) VALUES $(seq -s, -f '(%g)' 100)"
  mkdir spill
  TMPDIR=spill command time -f %M -o peak binlog-fetch --from "$START" --until now "$(url source)" | cut -c-110 >stream
  same "$(grep -o '"id":[0-9]*' stream | cut -d: -f2)" "$(seq 100)"
  (($(<peak) < 70000))
  same "$(ls spill)" ''
  TMPDIR=missing run -1 fetch "$START"
  contains "$output" missing
}
