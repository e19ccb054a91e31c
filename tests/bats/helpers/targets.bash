# shellcheck shell=bash
# The SQLite and PostgreSQL targets, for files that also load servers.bash. Each case replicates the database
# $DB of the server `source`, in a task of the same name.

POSTGRES=$BATS_FILE_TMPDIR/postgres
export PGCLIENTENCODING=UTF8

# PostgreSQL does not run as root, and another user cannot enter the directories of bats.
as_postgres() {
  local tools=(/usr/lib/postgresql/*/bin) switch=()
  ((EUID != 0)) || switch=(setpriv --reuid=nobody --regid=nogroup --clear-groups)
  env -C "$POSTGRES" "${switch[@]}" "${tools[-1]}/$1" "${@:2}" </dev/null >>"$POSTGRES.log" 2>&1 3>&-
}

give_to_postgres() { ((EUID != 0)) || chown -R nobody:nogroup "$POSTGRES/"; }

# start_postgres [SETTING...]: its defaults for dates and times are deliberately awkward.
# shellcheck disable=SC2120
start_postgres() {
  ln -s "$(mktemp -d /tmp/millrace-postgres.XXXXXX)" "$POSTGRES"
  give_to_postgres
  as_postgres initdb --no-sync -E UTF8 --locale=C -U admin --auth-local=trust --auth-host=scram-sha-256 \
    data || { cat "$POSTGRES.log" >&2 && return 1; }
  free_port >"$POSTGRES/port"
  printf '%s\n' "port = $(<"$POSTGRES/port")" "listen_addresses = '127.0.0.1'" \
    "unix_socket_directories = '$(realpath "$POSTGRES")'" "timezone = 'Asia/Kolkata'" "datestyle = 'German'" \
    "intervalstyle = iso_8601" "$@" >>"$POSTGRES/data/postgresql.conf"
  restart_postgres
  psql -Xq "$(postgres_admin postgres)" -c "CREATE ROLE tester LOGIN PASSWORD '$PASSWORD'" \
    -c 'CREATE DATABASE replica OWNER tester'
}

restart_postgres() { as_postgres pg_ctl -D data -l log -t 180 -w start; }
crash_postgres() { as_postgres pg_ctl -D data -m immediate -w stop; }

stop_postgres() {
  [[ -e $POSTGRES ]] || return 0
  crash_postgres || true
  rm -rf "$(realpath "$POSTGRES")"
}

postgres_admin() { echo "postgres:///$1?host=$(realpath "$POSTGRES")&port=$(<"$POSTGRES/port")&user=admin"; }

start_source_and_postgres() {
  start_source source "$@" &
  start_postgres
  wait $!
}

new_database() {
  DB=shop$BATS_TEST_NUMBER
  sql source "CREATE DATABASE $DB CHARACTER SET utf8mb4"
}

# on_source [STATEMENTS]
on_source() { { echo "USE \`$DB\`;" && if (($#)); then echo "$1"; else cat; fi; } | sql source; }

# address sqlite|postgres
address() {
  if [[ $1 == sqlite ]]; then
    echo "sqlite:$BATS_TEST_TMPDIR/copy.db"
  else
    echo "postgres://tester:$PASSWORD@127.0.0.1:$(<"$POSTGRES/port")/replica"
  fi
}

# on_target sqlite|postgres SQL: @t stands for the table t of $DB. Prints rows with | between their cells.
on_target() {
  if [[ $1 == sqlite ]]; then
    sqlite3 -cmd '.timeout 60000' "$BATS_TEST_TMPDIR/copy.db" "$(sed -E "s/@(\w+)/\"$DB.\1\"/g" <<<"$2")"
  else
    psql -XAtq -v ON_ERROR_STOP=1 "$(address postgres)" -c "$(sed -E "s/@(\w+)/\"$DB\".\"\1\"/g" <<<"$2")"
  fi
}

position_on() { row-sink --task "$DB" --position "$(address "$1")"; }

# sink_into sqlite|postgres [OPTION...]
sink_into() { row-sink --task "$DB" "${@:2}" "$(address "$1")"; }

# catch_up sqlite|postgres [OPTION...]: the documented line, up to now.
catch_up() {
  binlog-fetch --include "$DB.*" --from "$(position_on "$1")" --until now "$(url source)" >"$BATS_TEST_TMPDIR/last-stream" &&
    sink_into "$@" <"$BATS_TEST_TMPDIR/last-stream"
}

equals_source() { "$ROOT/tests/bats/helpers/compare-tables" "$SERVERS/source/socket" "$DB" "$(address "$1")"; }

# both_follow [OPTION...]
both_follow() {
  catch_up sqlite "$@" && equals_source sqlite && catch_up postgres "$@" && equals_source postgres
}

# stops sqlite|postgres|both PART...: catching up fails with a message that has all the parts.
stops() {
  local target message
  for target in ${1/both/sqlite postgres}; do
    if message=$(catch_up "$target" 2>&1); then echo "$target did not stop" >&2 && return 1; fi
    contains "$message" "${@:2}" || return
  done
}
