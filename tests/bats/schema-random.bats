#!/usr/bin/env bats
# Random DDL on a real server. SEED and STATEMENTS choose another or a longer run.

load helpers/common
load helpers/servers

setup_file() { create_server source --log-bin=binlog --binlog-format=ROW --sync-binlog=0 --innodb-flush-log-at-trx-commit=0; }
teardown_file() { stop_servers; }

@test "the history agrees with information_schema and with full metadata after each statement" {
  "$ROOT/tests/bats/helpers/random-ddl" "$SERVERS/source/socket" "$(url source)" "${SEED:-1}" "${STATEMENTS:-60}"
}

@test "looking ahead for one table does not put in doubt another that is yet to be created" {
  sql source 'CREATE DATABASE ahead CHARACTER SET utf8mb4'
  fetch() { binlog-fetch --include 'ahead.*' --until now --from "$1" "$(url source)"; }
  start=$(fetch now | jq -rs 'map(.position // empty) | last')
  sql source "USE ahead; CREATE TABLE a (e ENUM(X'e9') CHARSET latin1); INSERT INTO a VALUES (NULL);
    CREATE TABLE IF NOT EXISTS b (m INT); INSERT INTO b VALUES (1); ALTER TABLE b CHANGE m n INT"
  same "$(fetch "$start" | jq -c '.after // empty')" '{"e":null}\n{"m":1}'
}
