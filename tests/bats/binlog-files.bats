#!/usr/bin/env bats
# binlog-fetch on files, and its command line.

load helpers/common
load helpers/servers
load helpers/stream

# Three closed files, with the ids 1 and 2, 3 and 4, and 5 and 6.
setup_file() {
  start_source source --mysql56-temporal-format=OFF
  export DB=shop
  sql source 'CREATE DATABASE shop; CREATE TABLE shop.t (id INT PRIMARY KEY)'
  for first in 1 3 5; do
    insert $first $((first + 1))
    rotate
  done
}

teardown_file() { stop_servers; }

setup() {
  common_setup
  set -o pipefail
  cp "$SERVERS"/source/data/binlog.00000[123] .
}

# events FILE TYPE: the offset and the end of each such event.
events() { sql source "SHOW BINLOG EVENTS IN '$1'" | awk -F'\t' -v type="$2" '$3 ~ type { print $2, $5 }'; }

overwrite() { printf %b "$3" | dd of="$1" bs=1 seek="$2" conv=notrunc status=none; }

@test "files are read in order: plain, gzip, zstd, or joined on stdin" {
  same "$(cat binlog.00000[123] | binlog-fetch - | inserted)" '1 2 3 4 5 6'
  binlog-fetch binlog.00000[123] >want
  gzip binlog.000002
  zstd -q --rm binlog.000003
  binlog-fetch binlog.0* | cmp - want
  same "$(binlog-fetch - <binlog.000003.zst | inserted)" '5 6'
}

@test "files may be xz, padded gzip, or zstd with a long window" {
  binlog-fetch binlog.00000[123] >want
  xz binlog.000001
  gzip <binlog.000002 | dd of=binlog.000002.gz bs=10k iflag=fullblock conv=sync status=none
  zstd --long=28 < <(cat binlog.000003) >binlog.000003.zst
  binlog-fetch binlog.00000[123].* | cmp - want
}

@test "files that are given one at a time continue each other in a target" {
  apply() { binlog-fetch "$@" | row-sink --rename 'shop.*=copy.*' "$(url source)"; }
  apply binlog.000001
  run -1 apply binlog.000003
  apply binlog.000002
  apply binlog.000002
  apply --from "$(row-sink --position "$(url source)")" binlog.0*
  same "$(sql source 'SELECT id FROM copy.t')" "$(seq 6)"
}

@test "a gap, a wrong order or a cut between files is refused" {
  run -1 binlog-fetch binlog.000001 binlog.000003
  contains "$output" 'binlog.000003 does not follow binlog.000001: next comes binlog.000002'
  run -1 binlog-fetch binlog.000002 binlog.000001
  mv binlog.000003 renamed
  run -1 binlog-fetch binlog.000001 renamed
  contains "$output" 'renamed does not follow binlog.000001: it starts after the GTIDs'
  truncate -s -100 binlog.000001
  run -1 binlog-fetch binlog.000001 binlog.000002
  contains "$output" 'the file is cut off'
}

@test "a file that is still being written is read to its last whole transaction" {
  mapfile -t ends < <(events binlog.000002 Xid | cut -d' ' -f2)
  for ((size = ends[0] - 1; size <= ends[1]; size += size < ends[0] || size > ends[1] - 9 ? 1 : 7)); do
    head -c $size binlog.000002 | binlog-fetch - >stream
    same "$(grep -c '"op":"insert"' stream)" $(((size >= ends[0]) + (size >= ends[1])))
    same "$(tail -1 stream)" '{"op":"end"}'
  done
}

@test "the last file may have only just been created" {
  truncate -s 4 binlog.000003
  same "$(binlog-fetch binlog.0* | inserted)" '1 2 3 4'
}

@test "a pipe's transactions come out as they arrive" {
  mkfifo pipe
  binlog-fetch - <pipe >stream 3>&- &
  exec {writer}>pipe
  head -c -30 binlog.000002 >&$writer
  await "[[ \$(inserted <stream) == '3 4' ]]"
  kill -TERM $!
  wait $!
  same "$(tail -1 stream)" '{"op":"end"}'
}

@test "damage is named by its offset, after the transactions before it" {
  read -r offset _ < <(events binlog.000002 Write_rows | tail -1)
  for place in 11 25; do # in the event's size, and in its body
    cp "$SERVERS/source/data/binlog.000002" .
    overwrite binlog.000002 $((offset + place)) '\x55'
    run -1 --separate-stderr binlog-fetch binlog.000002
    # shellcheck disable=SC2154 # run sets it
    contains "$stderr" "binlog.000002:$offset: damaged event"
    same "$(inserted <<<"$output")" 3
  done
}

@test "an unknown event stops the stream unless it is marked as ignorable" {
  sql source 'SET GLOBAL binlog_checksum=NONE'
  insert 7
  file=$(binlog_position source | cut -d: -f1)
  cp "$SERVERS/source/data/$file" .
  sql source 'SET GLOBAL binlog_checksum=CRC32'
  read -r offset _ < <(events "$file" Annotate)
  overwrite "$file" $((offset + 4)) '\x63'
  run -1 binlog-fetch "$file"
  contains "$output" "$file:$offset: an event of type 99 is unknown"
  overwrite "$file" $((offset + 17)) '\x80'
  same "$(binlog-fetch "$file" | inserted)" 7
}

@test "--from and --until choose a part of the files" {
  read -r _ end < <(events binlog.000002 Xid)
  same "$(binlog-fetch --from "binlog.000002:$end" binlog.0* | inserted)" '4 5 6'
  same "$(binlog-fetch --from "0-$(port source)-3" --until "binlog.000002:$end" binlog.0* | inserted)" '2 3'
  run -1 binlog-fetch --from "binlog.000002:$end" binlog.000003
  contains "$output" 'does not lead to the start'
  run -1 binlog-fetch --from "0-$(port source)-3" binlog.000003
  contains "$output" 'purged or missing'
}

@test "the old temporal formats are read where the definition tells their scale" {
  rotate
  file=$(binlog_position source | cut -d: -f1)
  sql source "SET time_zone='+00:00';
    CREATE TABLE shop.old (a TIME, b DATETIME, c TIMESTAMP NULL, d TIME(1), e DATETIME(3), f TIMESTAMP(5) NULL)"
  sql source "SET time_zone='+00:00'; INSERT INTO shop.old VALUES ('-838:59:58', '2031-02-03 04:05:06',
    '2031-02-03 04:05:06', '-00:00:01.5', '9999-12-31 23:59:59.012', '2031-02-03 04:05:06.00007')"
  same "$(binlog-fetch "$SERVERS/source/data/$file" | jq -r 'select(.after) | [.after[]] | join(" ")')" \
    '-838:59:58 2031-02-03 04:05:06 2031-02-03T04:05:06Z -00:00:01.5 9999-12-31 23:59:59.012 2031-02-03T04:05:06.00007Z'
  sql source "FLUSH BINARY LOGS; INSERT INTO shop.old (a) VALUES (0)"
  run -1 binlog-fetch "$SERVERS/source/data/$(binlog_position source | cut -d: -f1)"
  contains "$output" "column a of shop.old is in MariaDB's old temporal format"
}

@test "what is no binlog gets one message and no stream" {
  echo 'SELECT 1;' >text
  : >empty
  for file in text empty missing .; do
    run -1 binlog-fetch $file
    contains "$output" "binlog-fetch: " "$file"
    same ${#lines[@]} 1
  done
  run -1 binlog-fetch binlog.000001 missing
  same ${#lines[@]} 1
  run -1 bash -c 'binlog-fetch binlog.000001 >/dev/full'
  contains "$output" 'No space left'
}

@test "wrong usage exits 2" {
  for arguments in '' '--from= -' '--from=soon -' '--from=now -' '--until=earliest -' '--from=2026-02-30 -' \
    '--include=shop -' '--ops=upsert -' '--bogus -' 'mysql://a@localhost binlog.000001' \
    $'--include=caf\xe9.t -' $'--drop-column=caf\xe9.t.c -' '--include=mysql.user -' '--retry-for=1s -' '--state=dir -' \
    '--mask-key-file=key -' '--schema= -'; do
    # shellcheck disable=SC2086 # several words
    run -2 binlog-fetch $arguments
    same ${#lines[@]} 1
  done
}
