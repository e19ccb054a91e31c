#!/usr/bin/env bats
# Random DDL on a real server. SEED and STATEMENTS choose another or a longer run.

load helpers/common
load helpers/servers

setup_file() { create_server source --log-bin=binlog --binlog-format=ROW --sync-binlog=0 --innodb-flush-log-at-trx-commit=0; }
teardown_file() { stop_servers; }

@test "the history agrees with information_schema and with full metadata after each statement" {
  "$ROOT/tests/bats/helpers/random-ddl" "$SERVERS/source/socket" "$(url source)" "${SEED:-1}" "${STATEMENTS:-60}"
}
