# shellcheck shell=bash disable=SC2034,SC2154 # measure reads $before, and sets $seconds
# A large first copy into each SQL target, and --verify of its rows, which are sysbench's.

source "$ROOT/bench/targets.bash"
start_source source --innodb-buffer-pool-size=1G --innodb-flush-log-at-trx-commit=0
start_target target --innodb-buffer-pool-size=1G
start_postgres
at_exit+=(stop_postgres)
SRC=$(url source) DST=$(url target)
rows=${ROWS:-2000000}

sql source 'CREATE DATABASE sb'
sysbench --mysql-socket="$SERVERS/source/socket" --mysql-user=root --mysql-db=sb --table-size="$rows" --rand-seed=1 \
  oltp_write_only prepare >/dev/null

# finds_drift TARGET: --verify reports a row that has changed without the binlog, and nothing else.
finds_drift() {
  local found
  sql source 'SET sql_log_bin = 0; UPDATE sb.sbtest1 SET k = k + 1 WHERE id = 7'
  found=$(row-sink --verify "$SRC" "$1" 2>/dev/null) || true
  [[ $found == $'sb.sbtest1\tid=7\tdiffers' ]]
}

for target in "$DST" "$(address postgres)" sqlite:copy.db; do
  before="clear_target '$target'" ours "First copy of $rows rows into ${target%%:*}" "$(catch_up_line "$target")"
  before='' copy_seconds=$seconds
  variant --verify "row-sink --verify $SRC '$target'"
  if [[ $target == mysql:* ]]; then
    our_seconds=$seconds peer 'pt-table-sync, against --verify' pt-table-sync \
      "pt-table-sync --print --no-check-slave --databases sb u=root,S=$SERVERS/{source,target}/socket >other" '[[ ! -s other ]]'
  fi
  finds_drift "$target"
  our_seconds=$copy_seconds
  if [[ $target == mysql:* ]]; then
    against_dumps
  else
    against_loaders "$target" "$rows"
  fi
done
before=

stop_postgres
stop_servers
