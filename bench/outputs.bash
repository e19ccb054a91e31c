# shellcheck shell=bash disable=SC2034 # measure reads $before
# What else is done with a binlog: decoding it into each format, masking it, archiving and restoring it, and undoing it.
# The peer is mariadb-binlog, so the servers must be MariaDB.

is_mariadb || return 0
source "$ROOT/bench/targets.bash"
start_pair --innodb-flush-log-at-trx-commit=0
SRC=$(url source) DST=$(url target)

sql source 'CREATE DATABASE sb'
load oltp_write_only prepare
save_base
load oltp_write_only --events=5000 run
tenth=$(binlog_position source)
load oltp_write_only --events=45000 --rand-seed=2 run
end=$(binlog_position source)
binlog=$SERVERS/source/data/${start%:*}
fetch="binlog-fetch --from $start --until $end $SRC"

# has_every_change FILE FIELD: the peer's output has as many changes as FILE has lines with FIELD, which is a pattern.
has_every_change() { (($(grep -cE '^### (INSERT|UPDATE|DELETE)' other) == $(grep -cE "$2" "$1"))); }

ours 'Decode 200k changes' "$fetch >got"
peer 'mariadb-binlog -v' mariadb-binlog "mariadb-binlog --no-defaults -v --base64-output=decode-rows '$binlog' >other" \
  "has_every_change got '^.\"op\":\"(insert|update|delete)'"
variant 'a tenth of the input' "binlog-fetch --from $start --until $tenth $SRC >got"
variant 'one column masked' "MILLRACE_MASK_KEY=$PASSWORD-$PASSWORD $fetch --mask-column 'sb.*.c' >got" \
  "has_every_change got '^.\"op\":\"(insert|update|delete)'"
for format in debezium debezium,schema; do
  variant "$format" "$fetch --format $format >got" "has_every_change got '\"op\":\"[cud]\"'"
done
variant maxwell "$fetch --format maxwell >got" "has_every_change got '\"type\":\"(insert|update|delete)\"'"
variant canal "$fetch --format canal >got" "has_every_change got '\"type\":\"(INSERT|UPDATE|DELETE)\"'"

# The broker is librdkafka's mock. The peer sends ready-made lines, without keys, headers or a position.
source "$ROOT/tests/bats/helpers/kafka.bash"
start_kafka
$fetch | grep -E '^."op":"(insert|update|delete)' >lines
before='export TASK=task$((++tasks))' tasks=0
# sent TOPIC...: how many messages they have had, in the mock's four partitions each.
sent() {
  local topic
  for topic; do kcat -Q -b "$BROKERS" "-t$topic":{0..3}:-1; done | awk '{ sum += $NF } END { print sum }'
}
ours 'Send them to Kafka' "$fetch | row-sink --task \$TASK --topic \$TASK.{table} $KAFKA"
(($(sent "$TASK".sbtest{1,2}) == $(wc -l <lines)))
peer 'kcat, with the lines from a file' kcat "kcat -P -b $BROKERS -t \$TASK -X enable.idempotence=true -l lines" \
  '(($(sent "$TASK") == $(wc -l <lines)))'
exec 5>&-

before='rm -rf archive raw; mkdir raw'
ours 'Archive them' "$fetch | row-sink archive:archive"
mv archive kept
peer 'mariadb-binlog --raw, zstd and sync' mariadb-binlog "cd raw
  mariadb-binlog --no-defaults --raw -R -uroot -S '$SERVERS/source/socket' ${start%:*}; zstd -q --rm ./*; sync ./*" \
  "zstdcat raw/* | cmp -i $((${start#*:})) - '$binlog'"

before="restore_base '$DST'"
ours 'Restore them from the archive' "zstdcat kept/*.zst | row-sink --task restore '$DST'"
is_copy "$DST"
peer 'mariadb-binlog | mariadb' mariadb-binlog \
  "zstdcat raw/* | mariadb-binlog --no-defaults - | $(client target)" 'same_contents sb'

# The accident is made on the source, and undone on a copy that has followed it.
contents source sb >intact
save_base
sql source 'UPDATE sb.sbtest1 SET k = k + 1; DELETE FROM sb.sbtest2 WHERE id % 2'
end=$(binlog_position source)
before="restore_base '$DST'; $(catch_up_line "$DST")"
ours 'Undo an accident of 150k rows' "binlog-fetch --undo --from $start --until $end $SRC | row-sink --task undo '$DST'"
contents target sb | cmp - intact
peer 'mariadb-binlog --flashback | mariadb' mariadb-binlog \
  "mariadb-binlog --no-defaults --flashback '$SERVERS/source/data/${start%:*}' | $(client target)" 'contents target sb | cmp - intact'
before=

stop_servers
