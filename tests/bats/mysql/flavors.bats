#!/usr/bin/env bats
# Between the MySQL that $MYSQLD names and MariaDB, in both directions.
load ../helpers/common
load ../helpers/servers

setup_file() {
  MYSQLD='' start_source mariadb &
  start_source mysql
  wait $!
}

teardown_file() { stop_servers; }

# crosses FROM TO: first through a snapshot, and then through the log.
crosses() {
  local db=from_$1 step
  set -o pipefail
  sql "$1" "CREATE DATABASE $db CHARACTER SET utf8mb4"
  for step in "CREATE TABLE t (id INT PRIMARY KEY, word VARCHAR(9) UNIQUE, at DATETIME(3));
      INSERT INTO t VALUES (1, 'é😀', '2031-02-03 04:05:06.789')" \
    "SET NAMES utf8mb4; ALTER TABLE t MODIFY at DATETIME; CREATE TABLE u AS SELECT * FROM t; UPDATE u SET word = 'x'"; do
    sql "$1" "USE $db; $step"
    binlog-fetch --include "$db.*" --from "$(row-sink --position "$(url "$2")")" --until now "$(url "$1")" |
      row-sink "$(url "$2")"
    same_contents "$db" "$1" "$2"
  done
}

@test "MariaDB is replicated to MySQL, and its fractions are cut" {
  crosses mariadb mysql
  same "$(sql mysql 'SELECT at FROM from_mariadb.t')" '2031-02-03 04:05:06'
}

@test "MySQL is replicated to MariaDB, and its fractions are rounded" {
  crosses mysql mariadb
  same "$(sql mariadb 'SELECT at FROM from_mysql.t')" '2031-02-03 04:05:07'
}
