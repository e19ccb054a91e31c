#!/usr/bin/env bats
# What the manual and the installation promise.
# shellcheck source-path=SCRIPTDIR/../..

load helpers/common
load helpers/examples
load helpers/servers
load helpers/targets

teardown() { common_teardown && stop_servers && stop_postgres; }

PROGRAMS=(mr-coord mr-work ebatch binlog-fetch oplog-fetch row-sink govern)

@test "the README's examples print what it shows" {
  start_source shop
  sql shop <"$ROOT/examples/demo/shop.sql"
  # mongodb/manual.bats runs the line that needs MongoDB. A day could end during the example of --once.
  SRC=$(url shop) LOCALIZE='/^oplog-fetch/d; s/--once 1d/--once 3650d/' replays README.md
}

@test "the cookbook's examples print what it shows" {
  start_source source
  # Just before the accident, someone does good work in another database.
  sed '/^DELETE/i CREATE DATABASE billing; CREATE TABLE billing.paid (n INT); INSERT INTO billing.paid VALUES (7);' \
    "$ROOT/examples/demo/shop.sql" | sql source
  web=$(free_port)
  python3 -m http.server -b 127.0.0.1 "$web" &>/dev/null 3>&- &
  export no_proxy=127.0.0.1
  await "curl -so /dev/null http://127.0.0.1:$web"
  admin() { sql source; }
  export -f admin sql
  export SERVERS PASSWORD
  SITE=http://127.0.0.1:$web SRC=$(url source) HOST=127.0.0.1:$(port source) replays docs/cookbook.md
  same "$(sql source 'SELECT n FROM billing.paid')" 7
}

@test "the page on moving a database prints what it shows" {
  start_source old &
  local first=$!
  start_source new &
  start_postgres
  wait "$first" $!
  sql old <"$ROOT/examples/demo/shop.sql"
  sql old 'CREATE TABLE shop.log (id BIGINT UNSIGNED); CREATE USER till; GRANT SELECT, INSERT ON shop.* TO till;
    CREATE TRIGGER shop.log_order AFTER INSERT ON shop.orders FOR EACH ROW INSERT INTO shop.log VALUES (NEW.id)'
  old() { sql old; }
  new() { sql new; }
  pg() { psql -Xq "$PG_ADMIN" "$@"; }
  export -f old new pg sql
  export SERVERS PASSWORD
  OLD_HOST=127.0.0.1:$(port old) NEW_HOST=127.0.0.1:$(port new) PG_HOST=127.0.0.1:$(<"$POSTGRES/port") \
    PG_ADMIN=$(postgres_admin postgres) replays docs/moving-a-database.md
  same "$(sql old 'SELECT * FROM shop.log')" 5
  same "$(sql new "SHOW GRANTS FOR till" | grep -c 'SELECT, INSERT')" 1
}

@test "the demo runs the three jobs" {
  BIN=$BIN run -0 "$ROOT/examples/demo/run"
  contains "$output" $'\nthe\t' 'man/ebatch.1.gz' '2|crème brûlée dish|7.5|open'
}

@test "the guarantees point at tests that exist" {
  mapfile -t paths < <(grep -oE '`(bats|unit)/[^`]+' "$ROOT/docs/guarantees.md" | tr -d '`')
  ((${#paths[@]} > 10))
  ls "${paths[@]/#/$ROOT/tests/}" >/dev/null
}

# Prints each command that has a --help.
calls() { printf '%s\n' "${PROGRAMS[@]}" && govern --help | awk '/^  [a-z]/ { print "govern " $1 }'; }

@test "the tests run every example, and each --help has one" {
  mapfile -t pages < <(calls | sed 's/$/ --help/' && cd "$ROOT" && ls -- *.md docs/*.md man/*)
  ((${#pages[@]} > 30))
  "$ROOT/tests/bats/helpers/examples" unrun "${pages[@]}"
}

@test "an example that is wrong, or that no test runs, is noticed" {
  examples=$ROOT/tests/bats/helpers/examples
  printf '%s\n' '.Bd -literal' '$ echo one' two .Ed '.Dl ebatch echo ::: a' >page.1
  run -1 "$examples" replay "$PWD/page.1"
  contains "$output" -two +one
  run -1 "$examples" unrun "$PWD/page.1"
  contains "$output" 'no test says' 'ebatch echo ::: a'
}

@test "every option in --help is in the man page" {
  calls | while read -r call; do
    $call --help | awk '/^  -/ { print $1 }' | tr , '\n' | sed "s/^/${call% *} /"
  done >options
  (($(wc -l <options) > 100))
  while read -r program option; do
    grep -qE -- "^\.((It|Op) .*(Fl|,)|Fl) ${option#-}( |\$)" "$ROOT/man/$program.1" || echo "$program $option"
  done <options >missing
  same "$(sort -u missing)" ''
}

@test "bash completes options and verbs" {
  source "$ROOT/packaging/completion.bash"
  completes() {
    COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
    _millrace "$1"
    echo "${COMPREPLY[*]}"
  }
  same "$(completes ebatch --resum)" '--resume --resume-failed'
  same "$(completes govern po)" policy
  same "$(completes govern run api --brea)" --breaker
}

@test "the programs, the man pages and the changelog name the same version" {
  version=$(ebatch --version | awk '{ print $NF }')
  same "$(grep -h '^\.Os' "$ROOT"/man/* | sort -u)" ".Os Millrace $version"
  same "$(grep -m1 '^## [0-9]' "$ROOT/CHANGELOG.md")" "## $version"
}

@test "an installation works with the checkout gone, and can be removed" {
  MAKEFLAGS='' make -s -C "$ROOT" -o all install BUILD="$BIN/.." DESTDIR="$PWD/a place" PREFIX=/opt/m
  prefix="$PWD/a place/opt/m"
  ls "$prefix/lib/systemd/system/millrace@.service"
  "$ROOT/tests/bats/helpers/use-installation" "$prefix"
  touch "$prefix/include/millrace/mine.h"
  MAKEFLAGS='' make -s -C "$ROOT" uninstall DESTDIR="$PWD/a place" PREFIX=/opt/m
  same "$(find "$prefix" ! -type d -printf %f)" mine.h
}
