#!/usr/bin/env bats
# What every program must bear: output that cannot be written, a full disk, and input past its limits.
# shellcheck disable=SC2016,SC2030,SC2031
load helpers/common

setup() {
  common_setup
  cp "$ROOT/examples/demo/shop.binlog" .
  binlog-fetch shop.binlog >stream
  govern set key value
  seq 100000 >numbers
}

# Lines that print something, each after its status for a failure of its own.
PRINTERS=(
  '1 mr-coord --app sort numbers'
  '1 mr-work --help'
  '255 ebatch echo ::: a'
  '1 binlog-fetch shop.binlog'
  '1 row-sink --position sqlite:copy.db'
  '1 govern get key'
  '1 govern run cached --cache 1h -- echo a'
)

@test "a standard output that is full or closed fails each program, with one message" {
  for entry in "${PRINTERS[@]}"; do
    read -r failure program arguments <<<"$entry"
    run "-$failure" bash -c "$program $arguments >/dev/full"
    same "$output" "$program: write standard output: No space left on device"
    run "-$failure" bash -c "$program $arguments >&-"
    same "$output" "$program: write standard output: Bad file descriptor"
  done
}

@test "a pipe that nobody reads ends each program quietly" {
  exec {pipe}> >(:)
  wait $!
  for entry in "${PRINTERS[@]}"; do
    run -141 bash -c "${entry#* } >&$pipe"
    same "$output" ''
  done
}

# fails_for_room STATUS LINE: it says so while no file may grow, and succeeds when run again.
fails_for_room() {
  run "-$1" prlimit --fsize=0 bash -c "$2"
  [[ $output == *'File too large'* || $output == *'disk I/O error'* ]]
  bash -c "$2" >result
}

@test "a disk without room fails each program, and the same line works once there is some" {
  fails_for_room 1 'mr-coord --app sort -r1 -o out numbers'
  LC_ALL=C sort numbers | cmp - out/mr-out-0
  fails_for_room 255 'ebatch --resume --joblog log echo ::: a'
  same "$(<result)" a
  fails_for_room 1 'row-sink sqlite:copy.db <stream'
  same "$(sqlite3 copy.db 'SELECT COUNT(*) FROM "shop.orders"')" 3
  fails_for_room 1 'row-sink archive:kept <stream'
  same "$(zstdcat kept/*.zst | grep -c '"op":"insert"')" "$(grep -c '"op":"insert"' stream)"
  fails_for_room 69 'govern set key other'
  same "$(govern get key)" other
  fails_for_room 69 'govern run once --once 1d -- echo ran'
  same "$(<result)" ran
}

# refuses MEGABYTES STATUS MESSAGE LINE: within that much address space.
refuses() {
  run "-$2" prlimit --as=$(($1 << 20)) bash -c "$4"
  contains "$output" "$3"
}

# bats test_tags=uninstrumented
@test "input past a limit is refused by name, in bounded memory" {
  repeat() { printf "$1%.0s" $(seq "$2"); }
  refuses 600 1 'does not start with {' 'row-sink sqlite:copy.db </dev/zero'
  refuses 600 1 'it holds a NUL' 'cat <(printf {) /dev/zero | row-sink sqlite:copy.db'
  local endless='{ printf {; tr "\0" a </dev/zero; }'
  refuses 600 1 'line 1, of which' "$endless | row-sink sqlite:copy.db"
  contains "$output" 'does not fit in memory; raise ulimit -v, which allows 600M'
  refuses 300 255 'a block or record, of which' "$endless | ebatch -j1 --pipe cat"
  refuses 300 1 'line:1: a record of more than' 'head -c 300M <(tr "\0" a </dev/zero) >line; mr-coord -j1 --app wc line'
  rm line
  repeat '[' 100000 | sed 's/^/{"op":"start","format":1,"x":/; s/$/}\n/' >deep
  refuses 600 1 'line 1, is no record' 'row-sink sqlite:copy.db <deep'
  refuses 600 1 'limit of 1M' 'row-sink "kafka://127.0.0.1:1?config=/dev/zero" <stream'
  refuses 600 1 'not a binlog file' 'binlog-fetch /dev/zero'
  refuses 600 1 'limit of 1M' 'binlog-fetch --mask-column a.b.c --mask-key-file /dev/zero shop.binlog'
  refuses 600 1 'limit of 1M' 'binlog-fetch mysql://127.0.0.1:1?defaults-file=/dev/zero'
  refuses 4000 1 'more than 1G' 'binlog-fetch --schema /dev/zero shop.binlog'
  refuses 600 1 'limit of 256M' 'mr-coord --app wc --files-from /dev/zero'
  refuses 600 1 'more than 1000000 maps' 'mr-coord --app wc --split 1 <(seq 1100000)'
  refuses 600 2 'from 0 to 10000' 'mr-coord --app wc -r 10001 numbers'
  refuses 4000 1 'limit of 1G' 'truncate -s 3G line; mr-coord -j1 --raw --app sort line'
  refuses 4000 1 'limit of 1G' 'tr "\0" a </dev/zero | mr-coord -j1 --app wc'
  refuses 600 1 'not closed within 128M' '{ echo \"; yes "$(seq -s " " 99)"; } | mr-coord -j1 --csv --key 1 --agg count'
  refuses 4000 255 'limit of 1G' 'ebatch -j1 --pipe cat </dev/zero'
  refuses 600 1 'longer than 1M' 'head -c 700M /dev/zero | tr "\0" a | ebatch -j1 echo'
  refuses 600 255 'line 1 has no end within 1G' 'tr "\0" a </dev/zero | ebatch -j1 echo'
  ebatch --joblog log true ::: a
  truncate -s 1G log
  refuses 600 255 'log, line 3, is longer than 32M' 'ebatch --joblog log --resume true ::: b'
  refuses 600 1 "a command's line of more than" 'echo a | mr-coord -j1 --memory 16M --attempts 1 --map "head -c 700M /dev/zero" --agg count'
  yes +1 | head -n 2500000 | tr -d '\n' >sum
  { printf 'CREATE TABLE t (a INT DEFAULT (1' && cat sum && echo '));'; } >schema.sql
  refuses 200 1 'schema.sql: a statement does not fit' 'binlog-fetch --schema schema.sql shop.binlog'
  { head -1 stream && printf '{"op":"ddl","db":"d","sql":"DO 1' && cat sum && echo '"}' && grep '"op":"commit"' stream; } >huge
  refuses 500 1 'a statement or row at the start of the stream does not fit' 'row-sink sqlite:huge.db <huge'
  printf '\x28\xb5\x2f\xfd\x00\xa8\x11\x00\x00a\n' >wide.zst # a frame with a window of 2G
  refuses 600 1 'wide.zst: the window of the zstd data does not fit' 'mr-coord -j1 --app wc wide.zst'
  for opening in '$(' '${a:-' '$((' '<('; do
    repeat "$opening" 20000 >template
    refuses 600 255 'nests more than 100 deep' 'ebatch "echo $(<template) {}" ::: a'
  done
  refuses 600 2 'longer than 1024 bytes' "govern get $(repeat a 1025)"
}

@test "a template may nest as deep as the limit says" {
  script='{}'
  for _ in {1..100}; do script="\$(echo $script)"; done
  run -0 ebatch --dry-run "echo $script" ::: a
  same "$output" "echo ${script/\{\}/a}"
}
