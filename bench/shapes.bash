# shellcheck shell=bash disable=SC2034 # measure reads $before
# Tables and changes that are unlike sysbench's. Each change is a transaction of its own. SHAPES picks some of them.

source "$ROOT/bench/targets.bash"
start_pair --innodb-flush-log-at-trx-commit=0 --sync-binlog=0
SRC=$(url source) DST=$(url target)

# begin_with STATEMENTS: the source's tables. They can select from `numbers`, whose n runs from 1 to 200,000.
begin_with() {
  sql source "DROP DATABASE IF EXISTS sb; CREATE DATABASE sb; USE sb; CREATE TABLE numbers (n INT PRIMARY KEY);
    INSERT INTO numbers VALUES ($(seq -s '),(' 200000)); $1; DROP TABLE numbers"
}

# change COUNT STATEMENT [SETUP]: runs it COUNT times. In it @i counts up from 1, and @key jumps about in 1 to 100,000.
change() {
  save_base
  awk -v count="$1" -v statement="$2" -v setup="${3-}" 'BEGIN { print "USE sb; " setup
    for (i = 1; i <= count; i++) { s = statement; gsub(/@i/, i, s); gsub(/@key/, i * 7919 % 100000 + 1, s); gsub(/@table/, i * 7 % 2000 + 1, s); print s ";" } }' |
    sql source
}

items() { echo "CREATE TABLE item (id INT $1, n INT, note CHAR(60) DEFAULT 'x'); INSERT INTO item (id, n) SELECT n, 0 FROM numbers WHERE n <= $2"; }

wide() {
  begin_with "CREATE TABLE wide (id INT PRIMARY KEY $(printf ', n%d INT' {1..80}) $(printf ', t%d VARCHAR(20)' {1..80}) $(printf ', d%d DATETIME' {1..40}));
    INSERT INTO wide SELECT n $(printf ', n * %d' {1..80}) $(printf ", CONCAT('text ', n + %d)" {1..80})
      $(printf ", '2026-01-01' + INTERVAL n * %d SECOND" {1..40}) FROM numbers WHERE n <= 50000"
  time_copy 'Copy 50k rows of 200 columns'
  change 20000 'UPDATE wide SET n7 = @i WHERE id = @key % 50000 + 1'
  time_apply 'Apply 20k updates of one column in 200'
}

indexes() {
  begin_with "CREATE TABLE visit (id INT PRIMARY KEY, person INT, page CHAR(32), at DATETIME, KEY (person), KEY (page), KEY (at));
    INSERT INTO visit SELECT a.n * 5 + b.n, a.n * 7919 % 50021, LEFT(SHA2(a.n + b.n, 224), 32), '2026-01-01' + INTERVAL a.n * 104729 % 999983 SECOND
      FROM numbers a JOIN numbers b ON b.n <= 5"
  time_copy 'Copy 1M rows with three indexes'
}

blobs() {
  local megabyte
  megabyte="REPEAT(CONCAT($(printf 'RANDOM_BYTES(1024), %.0s' {1..63}) RANDOM_BYTES(1024)), 16)"
  begin_with "CREATE TABLE file (id INT PRIMARY KEY, content LONGBLOB); INSERT INTO file SELECT n, $megabyte FROM numbers WHERE n <= 200"
  time_copy 'Copy 200 BLOBs of 1 MB'
  change 200 "INSERT INTO file VALUES (200 + @i, $megabyte)"
  time_apply 'Apply 200 inserts of 1 MB'
}

tables() {
  begin_with "$(for n in {1..2000}; do
    echo "CREATE TABLE t$n (id INT PRIMARY KEY, n INT, KEY (n)); INSERT INTO t$n SELECT n, n FROM numbers WHERE n <= 50;"
  done) DO 0"
  time_copy 'Copy 2,000 tables of 50 rows'
  for part in 0 1 2 3; do seq -f 'CREATE TABLE sb.t%g (id INT PRIMARY KEY, n INT, KEY (n));' $((part + 1)) 4 2000 >"create-$part"; done
  before="clear_target '$DST'; sql target 'CREATE DATABASE sb'" \
    bound 'creating them, four at a time' "for part in create-?; do $(client target) <\$part & done; wait"
  change 40000 'UPDATE t@table SET n = @i WHERE id = @key % 47 + 1'
  time_apply 'Apply 40k updates to 2,000 tables'
}

minimal() {
  begin_with "$(items 'PRIMARY KEY' 100000)"
  change 40000 'UPDATE item SET n = @i WHERE id = @key' 'SET binlog_row_image = MINIMAL;'
  time_apply 'Apply 40k updates with minimal row images'
}

cascades() {
  begin_with "$(items 'PRIMARY KEY' 100000);
    CREATE TABLE part (id INT PRIMARY KEY, item INT, FOREIGN KEY (item) REFERENCES item (id) ON DELETE CASCADE);
    INSERT INTO part SELECT n, n % 100000 + 1 FROM numbers"
  change 40000 'DELETE FROM item WHERE id = @key'
  time_apply 'Apply 40k deletes that cascade'
}

keyless() {
  begin_with "$(items '' 10000)"
  change 3000 'UPDATE item SET n = @i WHERE id = @key % 10000'
  time_apply 'Apply 3,000 updates to 10k rows without a key'
}

for shape in ${SHAPES:-wide indexes blobs tables minimal cascades keyless}; do $shape; done
before=
stop_servers
