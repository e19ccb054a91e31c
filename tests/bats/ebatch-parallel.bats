#!/usr/bin/env bats
# What ebatch shares with GNU parallel, side by side with the real one.
# shellcheck disable=SC2016,SC1083
load helpers/common

# agree ARGUMENT...: both print the same and exit alike, given the file "input" on stdin.
agree() {
  local ours=0 theirs=0
  touch input
  ebatch "$@" <input >ours.out 2>ours.err || ours=$?
  parallel --will-cite "$@" <input >theirs.out 2>theirs.err || theirs=$?
  echo "$*: status $ours against $theirs"
  diff ours.out theirs.out
  ((ours == theirs && ours != 255))
}

@test "placeholders" {
  agree -k --dry-run echo {#} {} {.} {/} {//} {/.} ::: d.x/a.tar.gz a.b/c .rc a/b/ /a / a. a//b '' "it's  b" "'a'" a=b é
  agree -k --dry-run echo {2} {1.} {2/} {-1} x{}y {3} ::: a.b c ::: d/e
  agree -j1 'echo {%} $PARALLEL_SEQ $PARALLEL_JOBSLOT {other}' ::: a b
  agree -k -q printf '%s|' 'a {} b' '$x' '' ::: 'c  d' "'"
  agree -k -q sh -c 'echo {}' ::: a
  agree -k 'echo $(({} * 2)) `basename /x/{}`' ::: 4
}

@test "sources, products and links" {
  printf '%s\n' 1 2 3 | tee input >numbers
  agree -k echo
  agree -k ::: echo ::: 'a  b' '$((1 + 1))'
  agree -k -a numbers -a - echo ::: x y
  agree -k echo :::: numbers numbers
  agree -k --link echo ::: a b :::: numbers
  agree -k echo ::: a b ::::+ numbers ::: x y :::+ p q
}

@test "delimiters, columns and headers" {
  printf 'a b\0c\nd\0\0' >input
  agree -k -0 echo [{}]
  agree -k -d '\0' echo [{}]
  printf 'a:b c:d' >input
  agree -k -d : echo
  printf 'name, size\n x.y ,1\nz,\n' >input
  agree -k --colsep , echo {2}-{1}
  agree -k --colsep ', *' --header : echo {size} {name.} {1}
  printf 'a\tb\n1\t2\n' >input
  agree --header : echo {b} {a}
  agree -k --header : echo {b} {a} ::: a 1 2 ::: b 3
  printf '"a,b","say ""hi"""\n"two\nlines",c\n' >input
  agree -k --csv echo {2}/{1}
}

@test "several arguments for a job" {
  seq 5 >input
  agree -k -n2 echo a{}b
  agree -k -N2 echo a{}b {2} {1}
  agree -k -N0 echo same
  agree -j1 -X echo a{}b {.}
  agree -k -j2 -X echo
  agree -k -j1 -X -n2 echo a{}
}

@test "blocks" {
  seq 3000 >input
  agree -k --pipe --block 1k wc
  agree -k --pipe --block 4K 'echo {#}; tail -1'
  agree -k --pipe -N1000 --header : 'sed -n "1,2p;\$p"'
}

@test "output" {
  agree -k --tag 'echo {}; echo err >&2; printf open' ::: a 'b c' ::: 1
  diff ours.err theirs.err
  agree -k --line-buffer --tag 'seq {}' ::: 3 2
  agree -j1 -u echo ::: a b
  agree --retries 2 'echo try; exit {}' ::: 3
}

@test "result files" {
  for program in ebatch 'parallel --will-cite'; do
    mkdir "${program%% *}"
    (
      cd "${program%% *}"
      $program --results plain 'echo {}; echo e >&2' ::: a/b 'c\d' ::: 1
      $program --results named --header : echo ::: z 1 ::: y 2
      $program --results 'files/{.}.out' echo ::: a.b
      $program --results 'folders/{}/' echo ::: a
    ) >"${program%% *}/printed"
  done
  diff -r ebatch parallel
}

@test "every form of --halt stops at the same job with the same status" {
  for rule in never 1 2 -1 30% soon,fail=2 now,fail=1 soon,fail=50% soon,fail=40% soon,success=2 now,success=30% \
    soon,success=50% now,done=1 soon,done=2 soon,done=50%; do
    agree -j1 --halt "$rule" 'echo {}; exit {}' ::: 3 0 4 5 0 6
  done
  agree --halt soon,fail=1 'kill -9 $$ # {}' ::: a
}

@test "the job log has the same columns, and each program resumes the other's" {
  jobs=('echo ok' 'exit 3' 'kill -9 $$' $'echo two\necho lines' 'sleep 100')
  run -3 ebatch -0 -k --timeout 3 --joblog ours ::: "${jobs[@]}"
  run -3 parallel --will-cite -0 -k --timeout 3 --joblog theirs ::: "${jobs[@]}"
  diff -a <(cut -f1,2,5- ours | sort) <(cut -f1,2,5- theirs | sort)
  grep -aP '^1\t:\t\d{10}\.\d{3}\t +\d+\.\d{3}\t' ours
  same "$(parallel --will-cite -0 --resume --joblog ours ::: "${jobs[@]}" 'echo new')" new
  same "$(ebatch --resume --rest-only --joblog theirs ::: "${jobs[@]}" 'echo new')" new
}

@test "an option of theirs that we lack is a usage error" {
  for option in --xargs -m -I@ --sshlogin=a --shuf --tagstring=x --trim=lr --progress --files --recend=x -L1 -kv \
    --timeout=200% --delay=1auto --header=x --results=out.csv; do
    run -255 ebatch "$option" touch ::: ran
    contains "$output" 'see ebatch --help'
  done
  [ ! -e ran ]
}
