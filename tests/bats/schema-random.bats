#!/usr/bin/env bats
# Random DDL on a real server. SEED and STATEMENTS choose another or a longer run.

load helpers/common
load helpers/servers

setup_file() { create_server source --log-bin=binlog --binlog-format=ROW --sync-binlog=0 --innodb-flush-log-at-trx-commit=0; }
teardown_file() { stop_servers; }

@test "the history agrees with information_schema and with full metadata after each statement" {
  start=$(binlog_position source)
  "$ROOT/tests/bats/helpers/random-ddl" "$SERVERS/source/socket" "$(url source)" "${SEED:-1}" "${STATEMENTS:-60}"

  # row-sink must find no difference in what the same statements make. Other runs may have one that binlog-fetch refuses.
  [[ -z ${SEED-}${STATEMENTS-}${MYSQLD-} ]] || return 0
  binlog-fetch --include 'one.*' --include 'two.*' --ops ddl --from "$start" --until now "$(url source)" >stream
  row-sink --rename 'one.*=copy1.*' --rename 'two.*=copy2.*' "$(url source)" <stream
  same "$(sql source 'SHOW TABLES FROM copy1; SHOW TABLES FROM copy2')" "$(sql source 'SHOW TABLES FROM one; SHOW TABLES FROM two')"
}

@test "looking ahead for one table does not put in doubt another that is yet to be created" {
  sql source 'CREATE DATABASE ahead CHARACTER SET utf8mb4'
  fetch() { binlog-fetch --include 'ahead.*' --until now --from "$1" "$(url source)"; }
  start=$(fetch now | jq -rs 'map(.position // empty) | last')
  sql source "USE ahead; CREATE TABLE a (e ENUM(X'e9') CHARSET latin1); INSERT INTO a VALUES (NULL);
    CREATE TABLE IF NOT EXISTS b (m INT); INSERT INTO b VALUES (1); ALTER TABLE b CHANGE m n INT"
  same "$(fetch "$start" | jq -c '.after // empty')" '{"e":null}\n{"m":1}'
}
