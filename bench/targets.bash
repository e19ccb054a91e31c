# shellcheck shell=bash disable=SC2034 # measure reads $before
# For the groups that replicate the database sb from $SRC. The servers are MariaDB, or the MySQL that $MYSQLD names.

source "$ROOT/tests/bats/helpers/targets.bash"

# client SERVER [-dump]
client() { echo "mariadb${2-} --no-defaults -uroot --max-allowed-packet=256M -S '$SERVERS/$1/socket'"; }

clear_target() {
  case $1 in
    mysql:*) sql target 'DROP DATABASE IF EXISTS sb; DROP DATABASE IF EXISTS millrace' ;;
    sqlite:*) rm -f copy.db* ;;
    archive:*) rm -rf archive ;;
    *) psql -Xq "$1" -c 'SET client_min_messages = error; DROP SCHEMA IF EXISTS sb, millrace CASCADE' ;;
  esac
}

catch_up_line() { echo "binlog-fetch --from \"\$(row-sink --position '$1')\" --until now $SRC | row-sink ${2-} '$1'"; }

is_copy() {
  if [[ $1 == mysql:* ]]; then
    same_contents sb
  else
    "$ROOT/tests/bats/helpers/compare-tables" "$SERVERS/source/socket" sb "$1"
  fi
}

# load SCRIPT [OPTION...] prepare|run: sysbench, on two tables of 100,000 rows.
load() {
  sysbench --mysql-socket="$SERVERS/source/socket" --mysql-user=root --mysql-db=sb --tables=2 --table-size=100000 \
    --rand-type=uniform --rand-seed=1 --time=0 --threads=4 "$@" >/dev/null
}

# The state before a load: in base.jsonl, and at $start in a new binlog.
save_base() {
  sql source 'FLUSH BINARY LOGS'
  start=$(binlog_position source)
  binlog-fetch --until now "$SRC" >base.jsonl
}

restore_base() { clear_target "$1" && row-sink "$1" <base.jsonl; }

# time_copy TITLE: into $DST.
time_copy() {
  before="clear_target '$DST'"
  ours "$1" "$(catch_up_line "$DST")"
  is_copy "$DST"
  against_dumps
}

against_dumps() {
  local login="-h 127.0.0.1 -u tester -p $PASSWORD"
  before="clear_target '$DST'; rm -rf dumped"
  peer 'mariadb-dump | mariadb' mariadb-dump \
    "$(client source -dump) --single-transaction --databases sb | $(client target)" 'same_contents sb'
  is_mariadb || return 0 # Debian's mydumper is older than MySQL 8.4.
  peer 'mydumper and myloader' mydumper \
    "mydumper $login -P $(port source) -B sb -r 100000 -o dumped; myloader $login -P $(port target) -d dumped" 'same_contents sb'
}

# by_hand TABLE LOAD SHELL: a line that copies sysbench's tables as a script would, with the index made afterwards.
# LOAD is the command by which SHELL reads rows from stdin. It and TABLE have @ for a table's name.
by_hand() {
  local table name
  for table in $(sql source 'SHOW TABLES FROM sb'); do
    name=${1/@/$table}
    echo "$(client source) --quick -NBe 'SELECT * FROM sb.$table' |
      $3 'CREATE TABLE $name (id integer PRIMARY KEY, k int, c text, pad text)' '${2/@/$name}' 'CREATE INDEX k_$table ON $name (k)'"
  done
}

# against_loaders TARGET ROWS: into SQLite or PostgreSQL. The peers make other types than we do, so only the rows are counted.
against_loaders() {
  local count
  count="SELECT $(sql source 'SHOW TABLES FROM sb' | sed 's/.*/(SELECT count(*) FROM &) +/' | tr '\n' ' ') 0"
  before="clear_target '$1'"
  if [[ $1 == sqlite:* ]]; then
    peer 'mariadb | sqlite3 .import' sqlite3 "$(by_hand @ '.import /dev/stdin @' 'sqlite3 -tabs copy.db')" \
      "((\$(sqlite3 copy.db '$count') == $2))"
    mv copy.db loaded.db
    bound 'SQLite, reading its own file' "sqlite3 copy.db \"ATTACH 'loaded.db' AS old; $(sql source 'SHOW TABLES FROM sb' |
      sed 's/.*/CREATE TABLE & (id integer PRIMARY KEY, k int, c text, pad text); INSERT INTO & SELECT * FROM old.& WHERE 1; CREATE INDEX k_& ON & (k);/')\""
    return
  fi
  local has_all_rows="((\$(psql -XAtq $1 -c 'SET search_path = sb' -c '$count') == $2))"
  peer 'mariadb | psql COPY' psql "statements() { psql -Xq $1 -c 'CREATE SCHEMA IF NOT EXISTS sb' -c \"\$1\" -c \"\$2\" -c \"\$3\" 2>/dev/null; }
    $(by_hand sb.@ 'COPY @ FROM STDIN' statements)" "$has_all_rows"
  ! is_mariadb || peer pgloader pgloader "pgloader -q $SRC/sb $1 >/dev/null" "$has_all_rows"
}

# time_apply TITLE: the changes since save_base, into $DST.
time_apply() {
  before="restore_base '$DST'"
  ours "$1" "$(catch_up_line "$DST")"
  is_copy "$DST"
  against_replica "the server's own replica" 0
  against_replica 'the same with 16 threads' 16
}

# against_replica NAME THREADS
against_replica() {
  local end
  end=$(binlog_position source)
  local setup="SET GLOBAL slave_parallel_threads = $2; CHANGE MASTER TO MASTER_USE_GTID = no" from=MASTER replica=SLAVE
  is_mariadb || setup="SET GLOBAL replica_parallel_workers = $2; CHANGE REPLICATION SOURCE TO GET_SOURCE_PUBLIC_KEY = 1" \
    from=SOURCE replica=REPLICA
  echo "$setup, ${from}_HOST = '127.0.0.1', ${from}_PORT = $(port source), ${from}_USER = 'tester',
      ${from}_PASSWORD = '$PASSWORD', ${from}_LOG_FILE = '${start%:*}', ${from}_LOG_POS = ${start#*:};
    START $replica; DO ${from}_POS_WAIT('${end%:*}', ${end#*:}); STOP $replica" >replicate.sql
  peer "$1" mariadb "$(client target) <replicate.sql" 'same_contents sb'
}
