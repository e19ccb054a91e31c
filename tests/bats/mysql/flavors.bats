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

# moves FROM TO DB STATEMENTS [OPTION...]: runs them, and then the task that is named like DB.
moves() {
  set -o pipefail
  sql "$1" "CREATE DATABASE IF NOT EXISTS $3 CHARACTER SET utf8mb4; USE $3; $4"
  binlog-fetch --include "$3.*" --from "$(row-sink --task "$3" --position "$(url "$2")")" --until now "$(url "$1")" |
    row-sink --task "$3" "${@:5}" "$(url "$2")"
}

@test "versioned comments, invisible columns and the default collation mean what they did on the source" {
  moves mysql mariadb meant 'CREATE TABLE t (id INT, audit INT DEFAULT 5 INVISIBLE, KEY (id) INVISIBLE); INSERT INTO t VALUES (1)'
  moves mysql mariadb meant "ALTER TABLE t ADD n INT NOT NULL /*!80013 DEFAULT 7 */ /*M! INVISIBLE */;
    CREATE TABLE sign (s VARCHAR(4) CHARACTER SET utf8mb4 PRIMARY KEY); INSERT INTO sign VALUES ('🍎'), ('🍐')"
  same "$(sql mariadb 'SELECT * FROM meant.t; SELECT COUNT(*) FROM meant.sign')" '1\t7\n2'
  moves mariadb mysql words 'DO 0'
  moves mariadb mysql words "CREATE TABLE t (s VARCHAR(9) UNIQUE) DEFAULT CHARSET=utf8mb4; INSERT INTO t VALUES ('Masse'), ('Maße')"
  same "$(sql mysql "SELECT s FROM words.t WHERE s = 'masse'")" Masse
}

@test "a statement that the other server would read otherwise is refused before it runs" {
  local from to statement cause n=0
  while IFS='|' read -r from to statement cause; do
    moves "$from" "$to" "read$((++n))" "CREATE TABLE t (id INT PRIMARY KEY, doc TEXT); INSERT INTO t VALUES (1, '{\"z\":1,\"a\":2}')"
    for statement in "$statement" 'DO 0'; do
      run -1 moves "$from" "$to" "read$n" "$statement"
      contains "$output" "$cause"
    done
    same "$(sql "$to" "SELECT * FROM read$n.t")" '1\t{"z":1,"a":2}'
  done < <(
    cat <<'CASES'
mariadb|mysql|ALTER TABLE t MODIFY doc JSON|column doc is longtext on the source and json on the target
mariadb|mysql|SET sql_mode = ''; ALTER TABLE t ADD memo TEXT DEFAULT ''|column memo has a default on the source
mariadb|mysql|ALTER TABLE t ADD g TEXT AS (REGEXP_REPLACE(doc, '(z)', '\\1')) STORED|generated column g calls REGEXP_REPLACE
mysql|mariadb|ALTER TABLE t ADD tags JSON NOT NULL|fills the JSON column tags
CASES
    [[ $(sql mysql 'SELECT VERSION()') != 8.* ]] ||
      echo 'mysql|mariadb|ALTER TABLE t ADD up INT REFERENCES t (id) ON DELETE CASCADE|the target has a foreign key (up)'
  )
}

@test "a DOUBLE that one server rounds as it is narrowed is refused" {
  moves mysql mariadb narrowed 'CREATE TABLE t (v DOUBLE); INSERT INTO t VALUES (1.23456)'
  run -1 moves mysql mariadb narrowed 'ALTER TABLE t MODIFY v DOUBLE(8,2)'
  contains "$output" 'rounds the values of column v'
}

@test "a generated column that the other server computes otherwise is refused" {
  run -1 moves mariadb mysql computed "CREATE TABLE t (id INT PRIMARY KEY, code VARCHAR(9),
    family VARCHAR(9) AS (REGEXP_REPLACE(code, '^([a-z]+)-.*', '\\\\1')) STORED); INSERT INTO t (id, code) VALUES (1, 'bolt-8')"
  contains "$output" 'column family' 'plain column'
  sql mysql 'ALTER TABLE computed.t MODIFY family VARCHAR(9)'
  moves mariadb mysql computed "INSERT INTO t (id, code) VALUES (2, 'nut-6')"
  same "$(sql mysql 'SELECT family FROM computed.t ORDER BY id')" 'bolt\nnut'
}
