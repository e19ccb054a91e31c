# shellcheck shell=bash
# What a call costs when there is next to nothing to do.

repeat() { echo "for _ in {1..$1}; do $2; done >/dev/null"; }
echo word >word

ours '1,000 locks' "$(repeat 1000 'govern run lock --slots 1 -- /bin/true')"
peer flock flock "$(repeat 1000 'flock lock /bin/true')" true
bound 'starting two programs' "$(repeat 1000 '/bin/true; /bin/true')"
variant 'a rate' "$(repeat 1000 'govern run rate --rate 1000000/s -- /bin/true')"

ours '100 batches of one job' "$(repeat 100 'ebatch /bin/echo <word')"
peer xargs xargs "$(repeat 100 'xargs /bin/echo <word')" true
bound 'starting two programs' "$(repeat 100 '/bin/true; /bin/echo word')"
peer 'GNU parallel' parallel "$(repeat 100 'parallel --will-cite /bin/echo <word')" true

ours '100 counts of one word' "$(repeat 100 'mr-coord --app wc word')"
peer DuckDB duckdb "$(repeat 100 "duckdb -c \"SELECT count(*) FROM read_csv('word')\"")" true

binlog=$ROOT/examples/demo/shop.binlog
ours '100 readings of a small binlog' "$(repeat 100 "binlog-fetch '$binlog'")"
peer 'mariadb-binlog -v' mariadb-binlog "$(repeat 100 "mariadb-binlog --no-defaults -v '$binlog'")" true
