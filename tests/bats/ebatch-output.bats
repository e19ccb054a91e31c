#!/usr/bin/env bats
# Output, in bounded memory, and what a terminal shows.
# shellcheck disable=SC2016
load helpers/common
load helpers/ebatch

@test "a job's output stays together, and /dev/stdout is no trap" {
  ebatch -j2 ::: "echo a1; touch a; $(after b); echo a2 >/dev/stdout" "$(after a); echo b1; touch b; echo b2" >out
  same "$(paste - - <out | sort)" 'a1\ta2\nb1\tb2'
}

@test "--line-buffer prints whole lines while jobs run, and -u any bytes" {
  ebatch -j2 --line-buffer ::: "printf half; touch a; $(after go); echo ' done'" "$(after a); echo whole; $(after go)" >out &
  await 'grep -q whole out'
  touch go
  wait $!
  same "$(<out)" 'whole\nhalf done'
  ebatch -u ::: "printf half; $(after stop)" >out &
  await 'grep -qx half out'
  touch stop
  wait $!
}

@test "with -k --line-buffer, a quiet job's lines come out when its turn does" {
  ebatch -j2 -k --line-buffer ::: "$(after b); echo first" "echo second; touch b; $(after go)" >out &
  await 'grep -q second out'
  touch go
  wait $!
  same "$(<out)" 'first\nsecond'
}

# bats test_tags=uninstrumented
@test "-k delays no start, and its backlog costs neither memory nor descriptors" {
  { echo "$(after last); echo first" && seq -f 'head -c 100K /dev/zero; echo %.0f' 300 && echo 'touch last'; } >list
  (ulimit -n 64 && /usr/bin/time -f %M -o rss ebatch -j2 -k --joblog log <list) | tr -d '\0' >out
  same "$(<out)" "first\n$(seq 300)"
  same "$(logged log 1)" "$(seq 302)"
  (($(<rss) < 20000))
}

# bats test_tags=uninstrumented
@test "one endless line of output takes little memory in any mode" {
  for mode in --group --line-buffer --tag --json; do
    /usr/bin/time -f %M -o rss ebatch $mode ::: 'head -c 40M /dev/zero | tr "\0" a' | wc -c >size
    (($(<size) >= 40 << 20 && $(<rss) < 20000))
  done
}

@test "a job whose output was not written is not logged" {
  run -255 bash -c 'ebatch --joblog log echo ::: a >/dev/full'
  same "$output" 'ebatch: write standard output: No space left on device'
  run -255 bash -c 'ebatch --joblog +log ::: "echo a >&2" 2>/dev/full'
  TMPDIR=/absent run -255 ebatch --joblog +log ::: 'seq 100000'
  contains "$output" 'temporary file in /absent'
  [ -z "$(logged log 1)" ]
  run -255 ebatch --joblog /dev/full ::: true
}

@test "a closed pipe ends the run and its jobs quietly" {
  run -141 bash -o pipefail -c 'ebatch -j2 -u ::: "$0" "$1; yes" | true' "$(endless_tree child)" "$(after child)"
  [ -z "$output" ]
  gone "$(<child)"
}

@test "--json has every field, and keeps bytes that are not text" {
  run -1 ebatch --json 'echo {}; echo "é\"" >&2; exit 3' ::: a
  same "$(jq -c '.seconds |= type' <<<"$output")" \
    '{"seq":1,"input":"a","command":"echo a; echo \\"é\\\\\\"\\" >&2; exit 3","exit":3,"signal":0,"seconds":"number","stdout":"a\\n","stderr":"é\\"\\n"}'
  same "$(ebatch --json 'kill -9 $$ #' ::: a ::: b | jq -c '[.input, .signal]')" '[["a","b"],9]'
  python3 -c 'print("a" + "€😀" * 50000)' >text
  ebatch --json cat ::: text | jq -j '.stdout_base64 // .stdout' | cmp - text
  ebatch --json cat ::: "$BIN/ebatch" | jq -r .stdout_base64 | base64 -d | cmp - "$BIN/ebatch"
}

@test "no argument leads out of --results, or shares a directory with another" {
  long=$(printf 'x%.0s' {1..300})
  ebatch --results deep/out echo ::: .. . '' ../../up '\..' "$long" "${long}y"
  ebatch --results 'deep/named/{}' echo ::: ../../up
  ebatch --results 'deep/named/{1}{2}/' echo ::: . ::: .
  ebatch --results 'deep/named/.{}/' echo ::: .
  ebatch --results 'deep/named/{}./' echo ::: .
  same "$(ls . deep)" '.:\ndeep\n\ndeep:\nnamed\nout'
  same "$(find deep/out/1 -mindepth 2 -name stdout | wc -l)" 7
}

@test "progress shows on a terminal only" {
  run -0 ebatch --bar ::: true
  [ -z "$output" ]
  seen='until grep -q "$(cat wanted)" screen; do sleep 0.05; done'
  echo '50% \[##########\.*\] 1/2 jobs' >wanted
  on_terminal "printf '%s\n' true '$seen' | ebatch --bar" >screen
  echo '1/2 jobs, .*/s, .* left' >wanted
  on_terminal "ebatch --eta ::: true '$seen'" >screen
  on_terminal "ebatch ::: true '$seen'" >screen
}

# The last line of a terminal's text, which is the one that retries.
retry_line() { tail -1 <<<"$1" | tr -d '\r'; }

@test "on a terminal, failures are listed with a line that retries them" {
  touch b
  printf '%s\n' a b "c'" >list
  for options in '' '--joblog log'; do
    rm -f a "c'"
    run -2 on_terminal "ebatch -j1 $options 'cat {} && echo {} >>passed' <list"
    contains "$output" '2 of 3 jobs failed' 'job 1 exited with status 1: cat a' 'job 3 exited'
    touch a "c'"
    eval "$(retry_line "$output")"
  done
  same "$(<passed)" "b\na\nc'\nb\na\nc'"
}

@test "many failures are retried from a file" {
  run -101 on_terminal "seq 120 | ebatch 'test -e fixed && echo {}'"
  contains "$output" 'and 100 more'
  touch fixed
  same "$(eval "$(retry_line "$output")" | sort -n)" "$(seq 120)"
}

@test "a job that stops to read the terminal is reported and fails" {
  run -1 on_terminal "ebatch ::: 'read answer </dev/tty' 'echo other'"
  contains "$output" 'job 1 stopped to use the terminal' other
}

@test "so is a stopped process in a group of its own" {
  on_terminal "ebatch ::: 'timeout 100 cat /dev/tty & until grep -q stopped\\ process screen; do sleep 0.1; done; kill \$!; wait'" >screen
  contains "$(<screen)" 'job 1 has a stopped process'
}
