#!/usr/bin/env bats
# archive:DIR and row-sink --until, without a server. operate.bats restores an archive into one.
load helpers/common
load helpers/made-up

setup() {
  common_setup
  set -o pipefail
}

ids() { zstdcat "${1:-a}"/*.zst | jq -r 'select(.op == "insert").after.id' | paste -sd' '; }
ops() { zstdcat "$1" | jq -r .op | paste -sd' '; }
stands_at() { [[ $(row-sink --position "archive:${2:-a}") == "$(at "$1")" ]]; }
snapshot() { begin "$1" | sed '1s/"from"/"from":"snapshot","snapshot"/'; }

@test "segments are whole streams, cut by size at a commit, private, and named in order" {
  same "$(row-sink --position archive:a)" snapshot
  [[ ! -e a ]]
  stream 1 12 | row-sink --segment-size 1 archive:a
  local segments=(a/*.zst) segment
  same "${#segments[@]}" 12
  for segment in "${segments[@]}"; do same "$(ops "$segment")" 'start table insert commit end'; done
  same "$(zstdcat "${segments[10]}" | jq -r '.from // empty')" "$(at 10)"
  same "$(ids)" "$(seq -s' ' 12)"
  same "$(stat -c %a a a/state.json "${segments[0]}")" '700\n600\n600'
  stands_at 12
}

@test "a segment is sealed by age while the input is idle" {
  feed --segment-age 200ms archive:a
  { begin 0 && inserts 1 1; } >&7
  await '[[ -e a/000000000001.jsonl.zst ]]'
  { inserts 2 2 && finish; } >&7
  exec 7>&-
  wait "$SINK"
  same "$(ops a/000000000002.jsonl.zst)" 'start table insert commit end'
}

@test "after kill -9 the committed part is kept, a torn tail is dropped, and a replay is skipped" {
  feed archive:a
  { begin 0 && inserts 1 3 && change insert '"after":{"id":4,"s":null}'; } >&7
  await 'stands_at 3'
  run -1 row-sink archive:a < <(stream 1 5)
  contains "$output" 'another row-sink'
  kill -KILL "$SINK"
  ends_with 137 "$SINK"
  echo 'half a frame' >>a/open.part
  run -1 row-sink archive:restored < <(zstdcat a/open.part)
  same "$(ids restored)" '1 2 3'
  stream 2 5 | row-sink archive:a
  same "$(ids)" '1 2 3 4 5'
  same "$(ls a)" '000000000001.jsonl.zst\n000000000002.jsonl.zst\nstate.json'
}

@test "a crash between sealing a segment and noting it loses nothing" {
  feed archive:a
  { begin 0 && inserts 1 2; } >&7
  await 'stands_at 2'
  cp a/state.json before
  kill "$SINK"
  wait "$SINK"
  cp before a/state.json
  stream 1 3 | row-sink archive:a
  same "$(ids)" '1 2 3'
}

@test "a copy is one segment, and one that was cut short leaves nothing" {
  run -1 row-sink --segment-size 1 archive:a < <(snapshot 1 && change read '"after":{"id":9,"s":null}')
  same "$(ls a)" state.json
  same "$(row-sink --position archive:a)" snapshot
  { snapshot 2 && change read '"after":{"id":1,"s":null}' && change read '"after":{"id":2,"s":null}' &&
    commit 2 && inserts 3 3 && finish; } | row-sink --segment-size 1 archive:a
  same "$(ops a/000000000001.jsonl.zst)" 'start table read read commit end'
  same "$(zstdcat a/*.zst | jq -c 'select(.op == "start") | [.from, .snapshot]')" \
    "[\"snapshot\",\"$(at 2)\"]\n[\"$(at 2)\",null]"
}

@test "the statements of one transaction stay in one segment" {
  local ddl='{"op":"ddl","db":"shop","sql":"DROP TABLE x"}'
  { begin 0 | sed 2d && echo "$ddl" && echo "$ddl" && commit 1 && finish; } |
    row-sink --segment-size 1 --segment-age 0 archive:a
  same "$(ops a/000000000001.jsonl.zst)" 'start ddl ddl commit end'
}

@test "gaps, missing segments, other tasks and strange files are refused" {
  stream 1 3 | row-sink --segment-size 1 archive:a
  run -1 row-sink archive:a < <(stream 5 6)
  contains "$output" 'changes are missing'
  run -1 row-sink archive:b < <(zstdcat a/*[13].jsonl.zst)
  contains "$output" 'changes are missing'
  run -1 row-sink archive:c < <(zstdcat a/*[23].jsonl.zst)
  contains "$output" 'earlier segments are missing'
  run -1 row-sink --task other archive:a < <(stream 4 4)
  contains "$output" 'task default'
  rm a/state.json
  run -1 row-sink archive:a < <(stream 4 4)
  contains "$output" 'empty directory'
  same "$(ids)" '1 2 3'
  run -2 row-sink --rename 'a.*=b.*' archive:d
  run -2 row-sink --topic t archive:d
  run -2 row-sink archive:
}

@test "--until takes a time, a position or FILE:OFFSET, and reads a bounded input to its end" {
  stream 1 9 | row-sink --segment-size 600 archive:a
  local end n=0
  for end in 2026-05-04T10:00:04Z '2026-05-04 12:00:04+02:00' "$(at 4)" binlog.000001:450; do
    for _ in first again; do zstdcat a/*.zst | row-sink --until "$end" "archive:b$n"; done
    same "$(ids "b$n")" '1 2 3 4'
    n=$((n + 1))
  done
  for end in 2026-05-04T10:00:02Z "$(at 2)"; do
    run -1 row-sink --until "$end" archive:b0 < <(zstdcat a/*.zst)
    contains "$output" 'past --until'
  done
  run -1 row-sink --until "$(at 20)" archive:c < <(zstdcat a/*.zst)
  contains "$output" 'ends before --until'
  run -1 row-sink --until other.000001:4 archive:d < <(zstdcat a/*.zst)
  run -1 row-sink --until 2026-05-04T10:00:01Z archive:e < <(snapshot 2 && commit 2 && finish)
  contains "$output" 'snapshot is later'
  run -2 row-sink --until now archive:f
}

@test "an archive of the first release goes on, and a later one is refused" {
  cp -r "$ROOT/tests/fixtures/archive/v1" a
  stands_at 3
  stream 3 4 | row-sink archive:a
  same "$(ids)" '1 2 3 4'
  sed -i 's/^{"version":1/{"version":2/' a/state.json
  run -1 row-sink --position archive:a
  contains "$output" 'version 2'
}

@test "an option that would have no effect is wrong usage, and creates nothing" {
  local line
  for line in '--map name=hash archive:none' '--dead-letter none archive:none' '--source-zone UTC archive:none' \
    '--jobs 2 archive:none' '--order key archive:none' '--map zero-date=null sqlite:none' '--format debezium sqlite:none' \
    '--ddl skip --verify mysql://localhost?socket=none mysql://localhost?socket=none'; do
    read -ra line <<<"$line"
    run -2 row-sink "${line[@]}" < <(stream 1 1)
    contains "$output" "${line[0]} "
  done
  [[ ! -e none ]]
  stream 1 1 | row-sink -j 8 --order key sqlite:one
}
