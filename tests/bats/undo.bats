#!/usr/bin/env bats
# binlog-fetch --undo and --queries, and row-sink applying an undo to the server of the accident.
# shellcheck disable=SC2030,SC2031,SC2119,SC2120
load helpers/stream
load helpers/sink

setup_file() {
  local options=(--innodb-flush-log-at-trx-commit=0 --sync-binlog=0)
  is_mariadb || options+=(--binlog-rows-query-log-events=ON)
  start_source source "${options[@]}"
}

SHOP="CREATE TABLE item (id INT PRIMARY KEY, name VARCHAR(20) COLLATE utf8mb4_general_ci UNIQUE, n INT,
    twice INT AS (n * 2) STORED, half INT AS (n DIV 2) VIRTUAL,
    edited TIMESTAMP(3) NOT NULL DEFAULT '2026-05-04 10:00:00.250' ON UPDATE CURRENT_TIMESTAMP(3));
  CREATE TABLE visit (page INT, note VARCHAR(9));
  INSERT INTO item (id, name, n) SELECT n, CONCAT('tea', n), n FROM $(numbers 100);
  INSERT INTO visit SELECT n % 7, 'a' FROM $(numbers 100)"
CARTS="CREATE TABLE cart (id INT PRIMARY KEY, owner INT);
  CREATE TABLE bought (id INT PRIMARY KEY, cart INT, FOREIGN KEY (cart) REFERENCES cart (id) ON DELETE CASCADE ON UPDATE CASCADE);
  INSERT INTO cart VALUES (1, 1), (2, 2); INSERT INTO bought VALUES (1, 1), (2, 1)"

rows_now() { contents source "$DB"; }

# accident [STATEMENTS]: runs them between the positions $A and $B, and keeps the rows from before in $BEFORE.
accident() {
  BEFORE=$(rows_now) A=$(binlog_position source)
  on source "$@"
  B=$(binlog_position source)
}

inverse() { binlog-fetch --undo --from "$A" --until "$B" "$@" "$(url source)"; }
apply() { row-sink --task "$DB" "$@" "$(url source)"; }
undo() { inverse | apply "$@"; }
is_restored() { same "$(rows_now)" "$BEFORE"; }

# refuses WORDS COMMAND...: it exits 1 with those words, and changes no row.
refuses() {
  local before
  before=$(rows_now)
  run -1 "${@:2}"
  contains "$output" "$1"
  same "$(rows_now)" "$before"
}

@test "a random run of transactions is undone, newest first" {
  on source "${BUSY_SCHEMA// ON DELETE CASCADE ON UPDATE CASCADE/}; ${SHOP//item/stock}"
  busy_transactions 1 200 | grep -v 'FROM cart' | on source
  accident < <(busy_transactions 2 400 | grep -v 'FROM cart' &&
    echo 'UPDATE stock SET id = id + 1 ORDER BY id DESC; UPDATE visit SET note = page; DELETE FROM account')
  run -0 undo -j8 --order none
  same "$output" ''
  is_restored
}

@test "values of every type come back, and are recognised again" {
  local step
  for DB in every-type float-bits charsets enum-set-labels no-pk-and-float $(is_mariadb || echo json-text); do
    run_script "$DB"
    accident "$(sql source "SHOW TABLES FROM \`$DB\`" | sed 's/.*/DELETE FROM `&`;/')"
    # The second step undoes the first, and so compares each row.
    for step in 1 2 3; do
      local from
      from=$(binlog_position source)
      undo
      A=$from B=$(binlog_position source)
      ((step == 2)) || is_restored
    done
  done
}

@test "a row that has changed since stops all of it, unless --dead-letter takes it" {
  on source "$SHOP"
  accident "DELETE FROM visit; UPDATE item SET n = 0, edited = edited; UPDATE item SET n = -1, edited = edited WHERE id = 60"
  on source "UPDATE item SET name = UPPER(name), edited = edited WHERE id = 30"
  refuses "$DB.item (id=30)" undo --dry-run
  [[ $output != *UPDATE* ]]
  refuses "$DB.item (id=30)" undo
  contains "$output" 'changed or deleted since; nothing was undone' --dead-letter
  # This row is back at its values from between the accident's two updates.
  on source "UPDATE item SET n = 0, edited = edited WHERE id = 60"
  local damaged end
  damaged=$(rows_now) end=$(binlog_position source)
  undo --dry-run --dead-letter aside >script 2>said
  same "$(rows_now) $(binlog_position source)" "$damaged $end"
  same "$(grep -o 'would set aside.*(id=[0-9]*' said | cut -d= -f2)" '60\n60\n30'
  same "$(grep -c ^UPDATE script) $(grep -c ^INSERT script)" '98 100'
  [[ ! -e aside ]]
  undo --dead-letter aside 2>said
  contains "$(<said)" 'left out 3 of its changes'
  same "$(jq -r '"\(.after.id) \(.after.n)"' aside)" '60 0\n60 60\n30 30'
  same "$(on source 'SELECT id, name, n FROM item WHERE n <> id; SELECT COUNT(*) FROM visit')" '30\tTEA30\t0\n60\ttea60\t0\n100'
}

@test "a unique value that was taken, a deleted parent and a new column stop it" {
  on source "$SHOP; $CARTS"
  accident 'DELETE FROM item'
  on source "INSERT INTO item (id, name) VALUES (200, 'TEA50')"
  refuses '(id=50)' undo --dry-run
  refuses '(id=50)' undo
  accident 'DELETE FROM bought'
  on source 'DELETE FROM cart'
  refuses 'foreign key' undo
  accident 'INSERT INTO cart VALUES (5, 5)'
  on source 'ALTER TABLE cart ADD note INT; UPDATE cart SET note = 1'
  refuses 'gained a column' undo
}

@test "a change that may have cascaded is refused, and other changes to a parent are not" {
  on source "$CARTS"
  accident 'UPDATE cart SET owner = 0; DELETE FROM bought'
  undo
  is_restored
  accident 'UPDATE bought SET cart = 2'
  inverse --include "$DB.bought" | apply
  is_restored
  accident 'UPDATE cart SET id = 9 WHERE id = 1'
  refuses "cascaded to $DB.bought" undo --dead-letter aside
  contains "$output" --exclude
  [[ $output != *'only the parents'* ]]
  accident 'DELETE FROM cart'
  if [[ $(server_flavor) == mysql-9.6* ]]; then
    undo
    is_restored
  else
    refuses "cascaded to $DB.bought" undo --dry-run
    refuses "cascaded to $DB.bought" undo
    inverse | jq -c '.cascades_logged = true' | apply
    same "$(on source 'SELECT id FROM cart ORDER BY id; SELECT id FROM bought')" '2\n9'
  fi
}

@test "a user from whom the server hides a child table is refused, until a grant shows it" {
  on source "$CARTS; CREATE USER $DB IDENTIFIED BY '$PASSWORD'; GRANT ALL ON millrace.* TO $DB; GRANT ALL ON cart TO $DB"
  accident 'INSERT INTO cart VALUES (3, 3)'
  on source 'INSERT INTO bought VALUES (3, 3)'
  inverse >stream
  limited() { row-sink --task "$DB" "mysql://$DB:$PASSWORD@127.0.0.1:$(port source)" <stream; }
  refuses 'REFERENCES ON *.*' limited
  on source "GRANT SELECT, REFERENCES, LOCK TABLES ON *.* TO $DB"
  refuses "would cascade to rows of $DB.bought" limited
}

@test "a foreign key that was dropped after the accident still counts" {
  on source "${CARTS/FOREIGN KEY/CONSTRAINT in_cart FOREIGN KEY}"
  accident 'DELETE FROM cart WHERE id = 1'
  on source 'FLUSH BINARY LOGS; ALTER TABLE cart COMMENT "DROP FOREIGN KEY"'
  inverse >/dev/null
  on source 'ALTER TABLE bought DROP FOREIGN KEY in_cart'
  refuses "$DB.bought has lost a constraint" undo
  local files=("$SERVERS/source/data/"{"${A%:*}","$(binlog_position source | cut -d: -f1)"})
  refuses "$DB.bought has lost a constraint" binlog-fetch --undo --from "$A" --until "$B" "${files[@]}"
  binlog-fetch --undo --exclude "$DB.bought" --from "$A" --until "$B" "${files[@]}" | grep -c '"op":"insert"'
  on source 'FLUSH BINARY LOGS'
  refuses 'does not follow' binlog-fetch --undo --from "$A" --until "$B" "${files[0]}" \
    "$SERVERS/source/data/$(binlog_position source | cut -d: -f1)"
  inverse --exclude "$DB.bought" | apply
  same "$(on source 'SELECT id FROM cart ORDER BY id')" '1\n2'
}

@test "the undo of an insert deletes no child that came later" {
  on source "$CARTS; CREATE TABLE tree (id INT PRIMARY KEY, up INT, FOREIGN KEY (up) REFERENCES tree (id) ON DELETE SET NULL)"
  accident "INSERT INTO cart SELECT n + 10, 0 FROM $(numbers 100); INSERT INTO bought VALUES (3, 20);
    INSERT INTO tree VALUES (1, 1), (2, 1), (3, 2)"
  on source 'INSERT INTO bought VALUES (4, 50)'
  refuses "$DB.cart (id=50)" undo
  contains "$output" "would cascade to rows of $DB.bought"
  on source 'DELETE FROM bought WHERE id = 4'
  undo
  is_restored
}

@test "the undo of an accident without foreign key checks leaves no orphan" {
  on source "$CARTS"
  accident 'SET foreign_key_checks = 0; DELETE FROM cart; DELETE FROM bought; INSERT INTO bought VALUES (7, 7); INSERT INTO cart VALUES (7, 7)'
  on source 'INSERT INTO bought VALUES (8, 7)'
  refuses "rows of $DB.bought without the parent" undo --dry-run
  refuses "rows of $DB.bought without the parent" undo
  on source 'DELETE FROM bought WHERE id = 8'
  undo
  is_restored
  accident 'SET foreign_key_checks = 0; DELETE FROM bought'
  on source 'DELETE FROM cart WHERE id = 1'
  refuses "rows of $DB.bought without the parent" undo
}

@test "a trigger that would fire and a table without transactions are refused" {
  on source "$SHOP; CREATE TABLE plain (n INT) ENGINE = MyISAM;
    CREATE TRIGGER note AFTER DELETE ON item FOR EACH ROW INSERT INTO visit VALUES (OLD.id, 'gone')"
  accident 'DELETE FROM item WHERE id > 50; UPDATE item SET name = NULL'
  undo
  is_restored
  accident "INSERT INTO item (id) VALUES (200)"
  refuses 'the trigger note' undo
  accident 'INSERT INTO plain VALUES (1); DELETE FROM visit'
  refuses "$DB.plain has no transactions" undo
  on source 'ALTER TABLE plain ENGINE = InnoDB'
  undo
  is_restored
}

@test "a task applies each undo once, in any order, and takes nothing else" {
  on source "$SHOP"
  accident 'DELETE FROM visit'
  local first=$A middle=$B whole=$BEFORE
  accident 'UPDATE item SET n = 0'
  undo
  A=$first B=$middle undo
  BEFORE=$whole
  is_restored
  run -0 undo
  contains "$output" 'already applied this undo'
  A=$first refuses 'already undone changes between' undo
  replay() { binlog-fetch --from "$A" --until "$B" "$(url source)" | apply "$@"; }
  refuses 'takes only those' replay
  binlog-fetch --from now --until now "$(url source)" | apply --task other
  refuses 'a task of its own' undo --task other
  inverse >stream
  run -1 row-sink sqlite:copy.db <stream
  contains "$output" 'needs a mysql:// target'
  [[ ! -e copy.db ]]
}

@test "an undo that was tried on another table has not been applied to the real one" {
  on source "$SHOP; CREATE TABLE trial LIKE visit"
  accident 'DELETE FROM visit'
  undo --rename "$DB.visit=$DB.trial"
  refuses 'another --task' undo
  undo --task "$DB-real"
  same "$(on source 'SELECT COUNT(*) FROM visit UNION ALL SELECT COUNT(*) FROM trial')" '100\n100'
}

@test "a range that cannot be undone yields no stream" {
  on source "$SHOP"
  yields_nothing() {
    run -1 --separate-stderr inverse "${@:2}"
    same "$output" ''
    # shellcheck disable=SC2154 # run sets it
    contains "$stderr" "$1"
  }
  accident 'DELETE FROM item WHERE id = 1; TRUNCATE visit'
  yields_nothing "DDL on $DB.visit" --ops delete
  yields_nothing 'no change to undo' --include "$DB.none"
  inverse --exclude "$DB.visit" | apply
  accident 'UPDATE item SET n = 0 WHERE id = 5; UPDATE item SET n = 0 WHERE id = 6'
  B=${B%:*}:$((${B#*:} - 31)) yields_nothing 'inside the transaction'
  accident 'SET binlog_row_image = MINIMAL; DELETE FROM item WHERE id = 2'
  yields_nothing 'partial row image'
  accident 'SET binlog_format = STATEMENT; DELETE FROM item WHERE id = 3'
  B=now yields_nothing 'cannot be undone'
  B=2037-01-01 yields_nothing 'in the future'
  B=${B}0 yields_nothing 'past the end'
  for option in -j2 --check --format=debezium --ops=ddl "--drop-column=$DB.item.n"; do
    run -2 inverse "$option"
    contains "$output" --undo
  done
  run -2 binlog-fetch --undo --from "$A" "$(url source)"
  contains "$output" 'needs the range'
}

@test "files give the same undo as their server, and must reach --until" {
  on source "$SHOP"
  accident 'UPDATE item SET n = 0; FLUSH BINARY LOGS; DELETE FROM visit'
  local data=$SERVERS/source/data
  run -1 binlog-fetch --undo --from "$A" --until "$B" "$data/${A%:*}"
  contains "$output" 'before --until'
  binlog-fetch --undo --from "$A" --until "$B" "$data/${A%:*}" "$data/${B%:*}" | apply
  is_restored
  run -0 undo
  contains "$output" 'already applied'
}

@test "a large undo is whole or absent, wherever its stream or its connection is cut" {
  on source "CREATE TABLE big (id INT PRIMARY KEY, n INT, s TEXT); INSERT INTO big SELECT n, n, REPEAT('x', 4000) FROM $(numbers 6000)"
  accident 'UPDATE big SET n = 0'
  inverse >stream
  all_but_end() { head -n -1 stream | apply; }
  refuses 'nothing was undone' all_but_end
  on source 'UPDATE big SET n = 1 WHERE id = 1'
  refuses '(id=1)' undo
  on source 'UPDATE big SET n = 0 WHERE id = 1'
  start_proxy source
  arm_fault source cut client 20 SAVEPOINT
  row-sink --task "$DB" "$(proxy_url source)" <stream
  fault_struck source
  is_restored
}

@test "a partial update of JSON is undone" {
  on source "CREATE TABLE doc (id INT PRIMARY KEY, j JSON); INSERT INTO doc VALUES (1, '{\"a\": [1, 2.5], \"b\": \"some longer text\"}')"
  accident "/*!80003 SET binlog_row_value_options = PARTIAL_JSON */; UPDATE doc SET j = JSON_REPLACE(j, '\$.b', 'short')"
  undo
  is_restored
}

@test "--queries gives each row its statement, and cuts a long one short in the end" {
  on source "$SHOP"
  local bulk
  bulk="INSERT INTO visit (page) VALUES $(seq -f '(%g)' -s, 3000)"
  accident "UPDATE item SET n = 0 /* 茶 */ WHERE id < 3; $bulk; SET NAMES latin1; DELETE FROM item WHERE id = 1 /* "$'\xe9'" */"
  changes() { binlog-fetch --from "$A" --until "$B" "$@" "$(url source)"; }
  local want="UPDATE item SET n = 0 /* 茶 */ WHERE id < 3\n$bulk\n${bulk::1024}[cut]\nDELETE FROM item WHERE id = 1 /* � */"
  same "$(changes --queries | jq -r 'select(.before or .after).query' | uniq)" "$want"
  same "$(changes | jq -r .query | uniq)" null
  run -2 changes --queries --drop-column "$DB.item.n"
  contains "$output" 'would show the values'
}
