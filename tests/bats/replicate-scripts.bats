#!/usr/bin/env bats
# Runs every script of tests/sql on a source, each in a database of its own. A line "-- Only: FLAVOR..." limits
# a script to some servers, and lines "-- > OP TABLE IMAGE..." are all the rows that it must put in the stream.

load helpers/common
load helpers/servers
load helpers/stream

all_contents() {
  local name
  while read -r name; do contents "$1" "$name" | sed "s/^/$name /"; done <"$BATS_FILE_TMPDIR/names"
}

setup_file() {
  start_pair
  cd "$BATS_FILE_TMPDIR" || return
  export HOME=$PWD XDG_STATE_HOME=$PWD
  scripts_for_server >names
  position_now >start
  while read -r name; do run_script "$name"; done <names
  TZ=Europe/Berlin fetch "$(<start)" >stream
  all_contents source >want
  diff names <(cut -d' ' -f1 want | uniq)
}

teardown_file() { stop_servers; }

# Each changed row of the stream on stdin as "DB OP TABLE IMAGE...", with long strings cut down.
rows() {
  jq -r 'def brief: walk(if type == "string" and length > 130 then "\(.[:2])..\(.[-2:]) (\(length))" else . end);
    select(.before or .after) | [.db, .op, .table, (.before, .after | values | brief | tojson)] | join(" ")'
}

same_databases() { diff "$BATS_FILE_TMPDIR/want" <(all_contents target); }

@test "the stream holds the rows that each script names" {
  local name checked=0
  rows <"$BATS_FILE_TMPDIR/stream" >all
  while read -r name; do
    grep -q '^-- >' "$ROOT/tests/sql/$name.sql" || continue
    diff --label "$name" <(sed -n 's/^-- > //p' "$ROOT/tests/sql/$name.sql") --label stream -u <(sed -n "s/^$name //p" all)
    ((++checked))
  done <"$BATS_FILE_TMPDIR/names"
  ((checked >= 20))
}

@test "the binlog files give the same rows as the server" {
  binlog-fetch --from "$(<"$BATS_FILE_TMPDIR/start")" "$SERVERS"/source/data/binlog.0* >stream
  changes() { LC_ALL=C grep -E '^.{7}(insert|update|delete)' "$1"; }
  cmp <(changes stream) <(changes "$BATS_FILE_TMPDIR/stream")
}

@test "the target ends up with the bytes of the source" {
  TZ=Europe/Berlin row-sink "$(url target)" <"$BATS_FILE_TMPDIR/stream"
  same_databases
}

@test "and so it does when jq rewrites every record" {
  sed 's/.*/DROP DATABASE IF EXISTS `&`;/' "$BATS_FILE_TMPDIR/names" | sql target
  jq -c . "$BATS_FILE_TMPDIR/stream" | row-sink --task jq "$(url target)"
  same_databases
}
