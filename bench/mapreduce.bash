# shellcheck shell=bash
# The shapes are those of prose (Zipf's law over 300,000 words) and of a web log (many users, few hot pages).

awk 'BEGIN {
  srand(1); letters = "eeeettaaooiinnsshhrrdlcumwfgypbvkTAS"
  for (i = 1; i <= 3e5; i++) for (n = 1 + log(i) / 2.5 + rand() * 4; n >= 1; n--) word[i] = word[i] substr(letters, 1 + int(rand() * 36), 1)
  while (size < 2e7) { w = word[int(3e5 ^ rand())]; size += length(w) + 1; printf "%s%s", w, rand() < 0.09 ? ".\n" : " " }
  print ""
}' >tenth.txt
for _ in {1..10}; do cat tenth.txt; done >prose.txt
LC_ALL=C.UTF-8 sed 'y/etaoinshrdlcumwfgypbvkTAS/етаоиншхрдлцумвфгыпбжкТАС/' tenth.txt >part
cat part part part part part >cyrillic.txt
awk 'BEGIN { srand(1); for (i = 0; i < 1e7; i++) printf "user%d\t/page/%d\t%d\n", rand() * 2e6, rand() ^ 3 * 5000, rand() * 1e5 }' >visits.tsv
head -n 1000000 visits.tsv >tenth.tsv
head -n 3000000 visits.tsv | awk 'BEGIN { print "user,url,bytes" }
  { printf "\"%s, guest\",\"https://shop.example/catalogue/department/%s?from=\"\"menu\"\"\",%d\n", $1, $2, $3 }' >quoted.csv

sort="sort -S2G --parallel=$(nproc)"
visits="read_csv('visits.tsv', columns={u: 'varchar', p: 'varchar', n: 'bigint'}, delim='\t', header=false, auto_detect=false)"

# against_duckdb QUERY
against_duckdb() {
  printf '%s\n' "COPY ($1) TO 'other' (FORMAT csv, DELIMITER '\t', HEADER false, QUOTE '');" >query.sql
  peer DuckDB duckdb 'duckdb <query.sql' 'cmp got other'
}

count_words() {
  ours "$1" "mr-coord --app wc $2 >got"
  against_duckdb "SELECT w, count(*) FROM (SELECT unnest(regexp_extract_all(l, '\p{L}+')) w FROM
    read_csv('$2', columns={l: 'varchar'}, delim='|', quote='', escape='', header=false, auto_detect=false)) GROUP BY w ORDER BY w"
}

# scaling OPTIONS INPUT TENTH
scaling() {
  variant -j1 "mr-coord -j1 $1 $2 >other" 'cmp got other'
  variant -j2 "mr-coord -j2 $1 $2 >other" 'cmp got other'
  variant 'a tenth of the input' "mr-coord $1 $3 >got"
}

count_words 'Word count, 200 MB' prose.txt
peer 'tr | sort | uniq' sort "tr -cs A-Za-z '\n' <prose.txt | $sort | uniq -c >other" \
  "awk '{ print \$2 \"\t\" \$1 }' other | cmp - got"
scaling '--app wc' prose.txt tenth.txt

count_words 'Word count, 180 MB of Cyrillic' cyrillic.txt

ours 'Group by, 10M rows, 2M keys' 'mr-coord --key 1 --value 3 --agg sum visits.tsv >got'
against_duckdb "SELECT u, sum(n) FROM $visits GROUP BY u ORDER BY u"
peer 'sort | datamash' datamash "cut -f1,3 visits.tsv | $sort | datamash -g1 sum 2 >other" 'cmp got other'
scaling '--key 1 --value 3 --agg sum' visits.tsv tenth.tsv

ours 'Group by, 3M rows of quoted CSV, long and skewed keys' 'mr-coord --csv --header --key url --value bytes --agg sum quoted.csv >got'
against_duckdb "SELECT url, sum(bytes) FROM read_csv('quoted.csv') GROUP BY url ORDER BY url"

ours 'Sort, 270 MB' 'mr-coord --app sort visits.tsv >got'
peer 'GNU sort' sort "$sort visits.tsv >other" 'cmp got other'
peer DuckDB duckdb "duckdb -c \"COPY (FROM $visits ORDER BY ALL) TO 'other' (FORMAT csv, DELIMITER '\t', HEADER false)\"" \
  "$sort other | cmp - got"
scaling '--app sort' visits.tsv tenth.tsv

ours "The user's own commands, 10M rows" "mr-coord --map 'cut -f1,3' --reduce 'datamash -g1 sum 2' visits.tsv >got"
peer 'the same around GNU sort' datamash "cut -f1,3 visits.tsv | $sort | datamash -g1 sum 2 >other" 'sort got | cmp - other'
rm ./*
