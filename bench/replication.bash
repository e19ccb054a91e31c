# shellcheck shell=bash disable=SC2034 # measure reads $before
# The load is sysbench's oltp_write_only: each transaction has two updates, a delete and an insert.
# Targets keep their defaults, so each of their commits is synced.

source "$ROOT/bench/targets.bash"
start_pair --innodb-flush-log-at-trx-commit=0 --sync-binlog=0
start_postgres 'fsync = on'
at_exit+=(stop_postgres)
SRC=$(url source) DST=$(url target) PG=$(address postgres)

sql source 'CREATE DATABASE sb'
load oltp_write_only prepare
time_copy 'First copy, 200k rows'

before='clear_target sqlite:copy.db'
ours 'The same copy into SQLite' "$(catch_up_line sqlite:copy.db)"
is_copy sqlite:copy.db
against_loaders sqlite:copy.db 200000

before="clear_target '$PG'"
ours 'The same copy into PostgreSQL' "$(catch_up_line "$PG")"
is_copy "$PG"
against_loaders "$PG" 200000

save_base
load oltp_write_only --events=5000 run
tenth=$(binlog_position source)
load oltp_write_only --events=45000 --rand-seed=2 run

time_apply 'Apply 200k changes, transactions kept whole'
for jobs in 1 2; do
  variant "--order key -j$jobs" "$(catch_up_line "$DST" "--order key -j$jobs")" "is_copy '$DST'"
done
variant 'a tenth of the input' "$(catch_up_line "$DST" | sed "s/--until now/--until $tenth/")"
for target in sqlite:copy.db "$PG"; do
  before="restore_base '$target'" variant "into ${target%%:*}" "$(catch_up_line "$target")" "is_copy '$target'"
done

save_base
load oltp_insert --events=100000 run
time_apply 'Apply 100k inserts, one to a transaction'
before=

stop_postgres
stop_servers
