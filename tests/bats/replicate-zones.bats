#!/usr/bin/env bats
# Where a time zone decides what a table holds. The source's machine has daylight saving time.
load helpers/sink

setup_file() {
  TZ=CET-1CEST,M3.5.0,M10.5.0/3 start_source source &
  TZ=JST-9 start_target target
  wait $!
}

TABLE="CREATE TABLE t (id INT PRIMARY KEY, ts TIMESTAMP NULL DEFAULT '2001-01-01', dt DATETIME, n INT);
  INSERT INTO t VALUES (1, '2024-07-01 12:00:00', '2024-07-01 12:00:00', 1)"

@test "DDL that ran in the zone SYSTEM passes if the zone had no part in it" {
  given "$TABLE"
  on source 'ALTER TABLE t MODIFY n BIGINT, ADD INDEX (ts), ADD seen TIMESTAMP NULL DEFAULT CURRENT_TIMESTAMP;
    CREATE TABLE u LIKE t; ALTER TABLE u MODIFY dt TIMESTAMP NULL, ADD made DATETIME DEFAULT CURRENT_TIMESTAMP'
  sync_up
  same_contents "$DB"
}

@test "otherwise it stops before it runs, until the zone is named" {
  local statement
  given "$TABLE"
  while read -r statement; do
    on source "SET timestamp = UNIX_TIMESTAMP('2024-07-02'); $statement"
    fetch >stream
    run -1 sink <stream
    contains "$output" --source-zone "${statement:0:20}"
    sink --source-zone +02:00 <stream
    same_contents "$DB"
  done <<'STATEMENTS'
ALTER TABLE t MODIFY dt TIMESTAMP NULL
ALTER TABLE t MODIFY ts DATETIME
ALTER TABLE t ADD made DATETIME DEFAULT CURRENT_TIMESTAMP
ALTER TABLE t ADD due TIMESTAMP NULL DEFAULT '2024-08-01'
CREATE TABLE p (ts TIMESTAMP NOT NULL) PARTITION BY RANGE (UNIX_TIMESTAMP(ts)) (PARTITION a VALUES LESS THAN (UNIX_TIMESTAMP('2024-08-01')))
STATEMENTS
}

@test "a target whose machine is in the same zone needs no name" {
  local start
  start=$(binlog_position source)
  sql source "CREATE DATABASE copy"
  on source "$TABLE; INSERT INTO t VALUES (2, NULL, '2024-01-01 12:00:00', 2); ALTER TABLE t MODIFY dt TIMESTAMP NULL"
  binlog-fetch --include "$DB.*" --from "$start" --until now "$(url source)" | row-sink --rename "$DB.*=copy.*" "$(url source)"
  same "$(sql source 'SELECT UNIX_TIMESTAMP(dt) FROM copy.t ORDER BY id')" '1719828000\n1704106800'
}

@test "a column that is generated from a TIMESTAMP is checked, and can be made a plain one" {
  given "CREATE TABLE t (id INT PRIMARY KEY, ts TIMESTAMP NULL, day DATE AS (DATE(ts)) STORED);
    INSERT INTO t (id, ts) VALUES (1, '2024-07-01 12:00:00'), (2, NULL)"
  on source "SET binlog_row_image = MINIMAL; UPDATE t SET ts = '2024-07-02 12:00:00' WHERE id = 1"
  sync_up
  same_contents "$DB"
  on source "INSERT INTO t (id, ts) VALUES (3, '2024-07-03 00:30:00')"
  fetch >stream
  run -1 sink <stream
  contains "$output" "column day of $DB.t" 'plain column'
  on target 'ALTER TABLE t MODIFY day DATE'
  sink <stream
  same "$(on target 'SELECT day FROM t WHERE id = 3')" 2024-07-03
}
