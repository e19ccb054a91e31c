#!/usr/bin/env bats
# Seeded random tables and rows through real servers. SEEDS='7 8 9' tries others.

load helpers/common
load helpers/servers

setup_file() { start_pair; }
teardown_file() { stop_servers; }

fill() {
  "$ROOT/tests/bats/helpers/random-tables" "$2" "$(is_mariadb && echo mariadb || echo mysql)" >script.sql
  { echo "CREATE DATABASE $1 CHARACTER SET utf8mb4; USE $1;" && cat script.sql; } | sql source
}

@test "random tables arrive byte for byte, through the log and through a snapshot" {
  for seed in ${SEEDS:-1 2 3}; do
    echo "seed $seed"
    replicate "r$seed" --from now
    fill "r$seed" "$seed"
    replicate "r$seed"
    same_contents "r$seed"

    sql target "DROP DATABASE r$seed"
    binlog-fetch --include "r$seed.*" --until now "$(url source)" >copy.jsonl
    jq -c . copy.jsonl | row-sink --task "copy$seed" "$(url target)"
    same_contents "r$seed"
  done
}

@test "text in every character set keeps its bytes, and reads as the server reads it" {
  export LC_ALL=C
  replicate c --from now
  mapfile -t charsets < <(sql source "SELECT character_set_name FROM information_schema.character_sets WHERE character_set_name <> 'binary'")
  {
    echo "CREATE DATABASE c; USE c; SET sql_mode = '';
      CREATE TABLE codes (bytes VARBINARY(4)) WITH RECURSIVE d (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM d WHERE n < 255)
        SELECT CHAR(n) bytes FROM d UNION ALL SELECT CONCAT(CHAR(a.n), CHAR(b.n)) FROM d a, d b WHERE (a.n * 256 + b.n) % 61 = 0
        UNION ALL SELECT CHAR(0x8F, 0xB0, n) FROM d UNION ALL SELECT CHAR(0x81, 0x30, n, 0x30) FROM d;"
    for charset in "${charsets[@]}"; do
      echo "CREATE TABLE \`$charset\` (code VARCHAR(8) PRIMARY KEY, s VARCHAR(4) CHARACTER SET $charset);
        INSERT IGNORE INTO \`$charset\` SELECT HEX(bytes), bytes FROM codes;
        DELETE FROM \`$charset\` WHERE HEX(s) <> code AND HEX(s) <> CONCAT('0000', code);"
    done
  } | sql source
  replicate c
  same_contents c

  binlog-fetch --include 'c.*' --exclude c.codes --until now "$(url source)" |
    jq -r 'select(.op == "read" and (.after.s | type) == "string") | ["\(.table):\(.after.code)", (.after.s | @base64)] | @tsv' | sort >ours
  # The server has no opinion on a code that it can only turn into a question mark.
  for charset in "${charsets[@]}"; do
    echo "SELECT CONCAT('$charset:', code), TO_BASE64(CONVERT(s USING utf8mb4)) FROM c.\`$charset\`
      WHERE HEX(CONVERT(CONVERT(s USING utf8mb4) USING $charset)) = HEX(s);"
  done | sql source | sort >theirs
  join ours theirs >both
  same "$(cut -d: -f1 both | uniq | wc -l)" "${#charsets[@]}"
  same "$(awk '$2 "" != $3 ""' both)" ''
}
