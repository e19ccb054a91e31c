#!/usr/bin/env bats
# Files as people and their programs save them: each gives the clean result, or its cause and a way on.
# shellcheck disable=SC2016,SC1003 # Commands are expanded by their own shells, and '\' is meant.
load helpers/common

export LC_ALL=C

# gives ANSWER ARGUMENT...: for the file "in", whole, in the smallest splits, and compressed through a pipe.
gives() {
  same "$(mr-coord -j1 "${@:2}" in)" "$1"
  same "$(mr-coord -j2 --split 1 "${@:2}" in)" "$1"
  same "$(gzip <in | mr-coord -j1 "${@:2}")" "$1"
}

# refused PART ARGUMENT...: the job fails with a message that has PART.
refused() {
  run -1 --separate-stderr mr-coord -j1 "${@:2}"
  # shellcheck disable=SC2154 # run sets it.
  contains "$stderr" "$1"
  [ -z "$output" ]
}

# never_read PART ARGUMENT...: the file "in" is refused in all those three ways.
never_read() {
  refused "$@" in
  refused "$@" --split 1 in
  gzip <in | refused "$@"
}

@test "what cat leaves of each file's start is not data" {
  printf '\xef\xbb\xbfsep=;\r\nshop;n\r\na;1\r\n\xef\xbb\xbfsep=;\r\n"shop";"n"\r\n"b\nshop;n\n";2\r\r\n\x1a' >in
  gives 'a\t1\nb\\nshop;n\\n\t2' --csv -t ';' --header --key shop --agg sum:n
  gives '"b\nshop;n\n";2\na;1' --csv -t ';' --header --app sort
  gives 'shop;n\na;1\n"b\nshop;n\n";2' --csv -t ';' --header --map cat
  never_read "use --csv -t ';'" --csv --key 1 --agg count
}

@test "a row that may be another header is refused, and is data under --raw" {
  printf 'shop,item\na,tea\nItem,Shop\npot,b\n' >in
  never_read ':3: the row' --csv --header --key shop --agg count
  printf 'word\na\nword\nWord\n' >in
  never_read --raw --header --key 1 --agg count
  gives 'Word\t1\na\t1\nword\t1' --raw --header --key 1 --agg count
  printf 'A,B\nA,A\nA,B\n' >in
  never_read ':3: the row' --csv --header --agg count
}

@test "a header that --map passes on is not counted" {
  printf 'shop\titem\na\ttea\na\tpot\n' >in
  gives 'a\t2' --header --map cat --agg count
  gives 'a\t2' --header --map sort --agg count
  gives 'shop\na\na' --header --map 'cut -f1'
  never_read 'pass the header on' --header --map 'awk "{print \$1 \"\t1\"}"' --agg sum
  gives 'item\t2\nshop\t2' --header --agg sum --map 'awk "END {print \"shop\t\" NR - 1; print \"item\t\" NR - 1}"'
  gives 'SHOP\tITEM\nA\tTEA\nA\tPOT' --header --map 'tr a-z A-Z'
  never_read 'pass the header on' --header --map 'tr a-z A-Z' --agg count
  mr-coord --header --map cat --split 1 -o out in
  same "$(mr-coord --header --key shop --agg count out)" 'a\t2'
}

@test "a column's name in the output of --map is not lost as a header" {
  printf 'error\tn\nb\t1\nerror\t2\n' >in
  gives 'n\t3\nrows\t2' --header --agg sum --map 'awk '\''NR > 1 {print "n\t" $2; print "rows\t1"}'\'
  refused --raw --header --map 'tail -n +2 | cut -f1' --split 1 in
  gives 'b\nerror' --raw --header --map 'tail -n +2 | cut -f1'
}

@test "a last row of totals is refused, and a row of units is pointed out" {
  for total in 'Total,,3' ',Grand total:,3'; do
    printf 'shop,item,n\na,tea,1\nb,pot,2\n%s\n,,\n\n' "$total" >in
    never_read 'labelled as a total' --csv --header --agg sum:n
  done
  never_read 'labelled as a total' --csv --skip 1 --agg sum:3
  gives 6 --raw --csv --header --agg sum:n
  printf 'shop,n\nTotal,1\n\nTotally,2\n' >in
  gives 3 --csv --header --agg sum:n
  same "$(printf 'tea\t1\ntotal\t2\n' | mr-coord --agg sum:2)" 3
  printf 'shop,n\n,EUR\na,1\n' >in
  never_read '--skip 2' --csv --header --agg sum:n
  gives 1 --csv --skip 2 --agg sum:2
}

@test "words are not cut at the letters of another encoding" {
  printf 'tea\nun caf\xe9 noir\n' >in
  never_read "0xe9 after 'caf' is not UTF-8" --app wc
  refused iconv --app indexer in
  gives 'caf\t1\nnoir\t1\ntea\t1\nun\t1' --raw --app wc
  gives 'tea\nun caf\xe9 noir' --app sort
}

@test "a title needs --skip, and a header in one piece its separator" {
  printf 'Sales in May,,\n,,\nshop,item,n\na,tea,1\n' >in
  never_read --skip --csv --header --key 1 --agg count
  gives 'a\t1' --csv --skip 1 --header --key 1 --agg count
  gives 'a\t1' --csv --skip 3 --key 1 --agg count
  printf 'shop;n\na;1\n' >in
  never_read "--csv -t ';'" --csv --header --key 1 --agg count
  gives 'a;1\t1' --csv --header --key 'shop;n' --agg count
  printf 'shop,\na,1\n' >in
  gives 'a\t1' --csv --header --key shop --agg sum:2
}

@test "a number that names another column is written #2 or \"2\"" {
  printf 'shop,1,2,3\na,1,10,100\n' >in
  refused ambiguous --csv --header --agg sum:2 in
  same "$(mr-coord --csv --header --agg 'sum:#2,sum:"2",sum:4' in)" '1\t10\t100'
}

@test "backslashes that would move a row's end or columns need --escape" {
  printf 'a\tplain\t5\nb\\\tc\tx\t\\N\nb\tone\\\ntwo\t6\n' >in
  never_read --escape --key 1 --agg count
  gives 'a\t5\nb\t6\nb\\tc\t' --escape '\' --key 1 --agg sum:3
  gives 'a\tplain\t5\nb\tone\\\ntwo\t6\nb\\\tc\tx\t\\N' --escape '\' --app sort
  printf 'a\tplain\nb\tone\\\ntwo\n' >in
  never_read --escape --key 1 --agg count
  gives 'a\t1\nb\t1\ntwo\t1' --escape none --key 1 --agg count
  printf '1,"plain",north\n2,"24\\", black",north\n' >in
  never_read --escape --csv --key 3 --agg count
  gives '24", black\tnorth\t1\nplain\tnorth\t1' --csv --escape '\' --key 2,3 --agg count
}

@test "Windows paths need no option where they can be read in only one way" {
  printf 'a\tC:\\Users\\\nb\tD:\\\nc\tnone\n' >in
  gives 'C:\\Users\\\t1\nD:\\\t1\nnone\t1' --key 2 --agg count
  printf 'dir,n\n"C:\\",1\n' >in
  gives 1 --csv --header --agg sum:n
  printf 'C:\\temp\\\nD:\\\nC:\\2024\n' >in
  gives 3 --agg count
}

@test "quotes around a separator need --csv" {
  printf 'a,x,north\nb,"y,z",north\n' >in
  never_read --csv -t , --key 3 --agg count
  printf '"shop"\t"n"\n"a"\t1\n' >in
  never_read "--csv -t '\\t'" --header --key 1 --agg count
  gives 'a\t1' --csv -t '\t' --header --key 1 --agg count
  printf 'a\t"so he said\nb\tno\n' >in
  gives 'a\t1\nb\t1' --key 1 --agg count
  printf 'a\tx\t1\nb\t"so" he said\n5"\tdisk\t2\n' >in
  gives 3 --agg count
  printf 'a\t"one\ntwo"\nb\tno\n' >in
  never_read "--csv -t '\\t'" --key 1 --agg count
}

@test "lines that end in CR alone are refused wherever line ends matter" {
  printf 'b\rc\ra\r' >in
  never_read 'CR alone' --app sort
  never_read 'CR alone' --map cat
  gives 'a\t1\nb\t1\nc\t1' --app wc
  gives 'b\rc\ra' --raw --app sort
}

@test "holes before a line are dropped, and one within a line is refused" {
  truncate -s 300K in
  { printf '"a\nb",1\n' && head -c 20 /dev/zero && printf '"a\nb",2\n' && head -c 300K /dev/zero; } >>in
  gives 'a\\nb\t3' --csv --key 1 --agg sum:2
  { printf 'a\nhalf a li' && head -c 100 /dev/zero && echo b; } >in
  never_read ':2: the line has a run of NUL' --key 1 --agg count
  gives 2 --raw --agg count
}

@test "other formats are not taken for text" {
  printf 'a\nb\n' >rows
  tar cf in rows
  never_read 'tar archive' --agg count
  same "$(mr-coord --raw --map 'tar xO' in)" 'a\nb'
  gzip <rows | gzip | refused 'compressed data' --app sort
  iconv -t UTF-16LE rows | refused UTF-16LE --app sort
  { cat rows && echo 'more text' | iconv -t UTF-16LE; } | refused UTF-16 --app sort
  printf 'PAR1\x15\x00\n' | refused Parquet --map cat
  printf 'SQLite format 3\0\n' | refused SQLite --app wc
  same "$(printf 'ORC\nPAR1\n' | mr-coord --agg count)" 2
}

@test "a directory gives each file once, and not what programs leave beside it" {
  mkdir -p logs/_temporary logs/_logs
  echo a | tee logs/{part-00000,_metadata,_temporary/0,_logs/0,desktop.ini} >elsewhere
  ln -s part-00000 logs/current
  ln -s ../elsewhere logs/other
  same "$(mr-coord --app indexer logs)" 'a\t2 logs/other,logs/part-00000'
  refused Hadoop --agg count logs/*
  same "$(mr-coord --agg count logs/current logs/part-00000)" 1
  same "$(mr-coord --agg count logs logs/part-00000 elsewhere)" 2
  same "$(mr-coord --agg count elsewhere ./elsewhere)" 2
}

@test "a file in a directory that may be a copy is refused, and counts if it is named" {
  for copy in 'ln a b' 'cp a a.bak' 'cp a a~' 'gzip -k a' 'cp a _metadata'; do
    rm -rf logs && mkdir logs && echo a >logs/a
    (cd logs && $copy)
    refused 'one by one' --agg count logs
    same "$(mr-coord --agg count logs/*)" 2
  done
}

@test "a file that grows counts up to its last whole record at the start, and one rewritten fails" {
  echo x >first
  printf 'a\nb\nhal' >in
  same "$(mr-coord -j1 --map 'cat; echo f >>in' first in)" 'x\na\nb'
  printf 'k\n"a\nb"\n"half\n' >in
  same "$(mr-coord -j1 --csv --header --map 'tail -n +2; echo "\"" >>in' first in)" '"a\nb"'
  refused 'in was rewritten' --map 'seq 100 >in' --agg count first in
}

@test "an option without effect is wrong usage, and is named" {
  while read -ra words; do
    run -2 mr-coord "${words[@]}" </dev/null
    contains "$output" "${words[0]}"
  done <<'END'
--value 3 --key 1 --agg sum:2
--value 2 --agg count
--ok-status 1 --app wc
--speculate --app sort
--force --app sort
--decimal-comma --key 1 --agg count
--csv --app wc
-t , --app sort
-t , --map cat
--escape none --app sort
--escape / --app wc
--split 1M --plugin /dev/null
--raw --plugin /dev/null
--partition-fields 1 --map cat
--launcher env --launcher nice -j1 --app wc
--files-from - - --app wc
END
  run -2 mr-work --stdio --child
}
