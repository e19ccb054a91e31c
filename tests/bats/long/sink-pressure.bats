#!/usr/bin/env bats
# Back-pressure at full size. TRANSACTION_MB and STALL_SECONDS make it smaller.
load ../helpers/sink

setup_file() { start_pair --innodb-flush-log-at-trx-commit=0 --net-write-timeout=5; }

summary() { on "$1" 'SELECT COUNT(*), SUM(CRC32(CONCAT(id, pad))) FROM t'; }

@test "each program stays under 150 MB with a transaction of 5 GB" {
  given 'CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, pad TEXT)'
  {
    echo 'BEGIN;'
    for ((mb = 0; mb < ${TRANSACTION_MB:-5120}; mb++)); do
      echo "INSERT INTO t (pad) SELECT REPEAT(SHA2(RAND(), 256), 16) FROM $(numbers 1000);"
    done
    echo 'COMMIT;'
  } | on source
  command time -f %M -o fetch-kb binlog-fetch --include "$DB.*" --from "$(position)" --until now "$(url source)" |
    command time -f %M -o sink-kb row-sink --task "$DB" "$(url target)"
  same "$(summary target)" "$(summary source)"
  echo "# binlog-fetch $(<fetch-kb) kB, row-sink $(<sink-kb) kB" >&3
  (($(<fetch-kb) < 150 * 1024 && $(<sink-kb) < 150 * 1024))
}

@test "a sink that stalls for ten minutes, past the source's net_write_timeout, loses nothing" {
  given 'CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, pad TEXT)'
  start_following
  on source "INSERT INTO t (pad) VALUES ('first')"
  # shellcheck disable=SC2016
  local caught_up='[[ $(summary target) == "$(summary source)" ]]'
  await "$caught_up"
  kill -STOP "$SINK"
  for _ in {1..100}; do
    echo "INSERT INTO t (pad) SELECT REPEAT(SHA2(RAND(), 256), 16) FROM $(numbers 1000);"
  done | on source
  sleep "${STALL_SECONDS:-600}"
  kill -CONT "$SINK"
  await "$caught_up" 600
}
