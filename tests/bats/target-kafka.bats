#!/usr/bin/env bats
# kafka://, against the mock cluster of librdkafka, read back with kcat.
load helpers/common
load helpers/made-up

# Numbers from Kafka's protocol.
PRODUCE=0
UNKNOWN_TOPIC=3 NOT_LEADER=6 TIMED_OUT=7 TOO_FEW_REPLICAS=19 NOT_AUTHORIZED=29 DISCONNECT=-195

setup() {
  common_setup
  set -o pipefail
  mkfifo commands answers
  "$ROOT/tests/bats/helpers/kafka-mock" <commands >answers 2>mock-said 3>&- &
  exec 5>commands 6<answers
  read -r BROKERS <&6
  KAFKA=kafka://$BROKERS
}

mock() { echo "$*" >&5 && read -r _ <&6; }

# messages TOPIC [FORMAT]
messages() { kcat -C -b "$BROKERS" -t "$1" -eqZ -X fetch.wait.max.ms=10 -f "${2:-%s}\n"; }
ids() { messages millrace.shop.t | jq -r .after.id | paste -sd' '; }
stands_at() { [[ $(row-sink --position "$KAFKA") == "$(at "$1")" ]]; }

@test "changes go to their table's topic, DDL to its own, and the same line resumes" {
  same "$(row-sink --position "$KAFKA")" snapshot
  local ddl='{"op":"ddl","db":"shop","sql":"TRUNCATE t"}'
  { begin 0 && inserts 1 3 && echo "$ddl" && commit 4 && finish; } >first
  run -0 row-sink "$KAFKA" <first
  same "$output" ''
  stands_at 4
  cat first <(stream 5 6) | row-sink "$KAFKA"
  same "$(messages millrace.shop.t | sort)" "$({ inserts 1 3 && inserts 5 6; } | grep insert)"
  same "$(messages millrace.ddl | jq -r .op)" 'table\nddl\ntable'
  run -1 row-sink "$KAFKA" < <(stream 8 9)
  contains "$output" 'changes are missing'
}

@test "--order chooses the key, and --topic the topic" {
  local order
  for order in transaction table key none; do
    stream 1 2 | row-sink --task $order --order $order --topic other --topic "shop.t=$order-{table}" "$KAFKA"
  done
  same "$(messages transaction-t %k)" '"transaction"\n"transaction"'
  same "$(messages table-t %k)" '"shop.t"\n"shop.t"'
  same "$(messages key-t %k | sort)" '{"id":1}\n{"id":2}'
  same "$(messages none-t %k)" 'NULL\nNULL'
}

@test "in the debezium format a new key is a delete, a tombstone and a create" {
  mock topic millrace.shop.t 1
  { begin 0 && change update '"before":{"id":1,"s":"a"},"after":{"id":2,"s":"a"}' && commit 1 &&
    echo '{"op":"ddl","db":"shop","sql":"TRUNCATE t"}' && commit 2 && finish; } |
    row-sink --format debezium --ddl-topic schema "$KAFKA"
  same "$(messages millrace.shop.t '[%k,%s]' | sed s/NULL/null/ | jq -c '[.[0].id, .[1].op]')" '[1,"d"]\n[1,null]\n[2,"c"]'
  same "$(messages schema | jq -c '[.databaseName, .ddl, .source.pos]')" '["shop","TRUNCATE t",100]'
}

@test "errors that pass lose, double and reorder nothing" {
  feed --order table "$KAFKA"
  { begin 0 && inserts 1 5; } >&7
  await 'stands_at 5'
  mock fail $PRODUCE $NOT_LEADER $TIMED_OUT $DISCONNECT $TOO_FEW_REPLICAS
  { inserts 6 40 && finish; } >&7
  exec 7>&-
  wait "$SINK"
  same "$(ids)" "$(seq -s' ' 40)"
  stands_at 40
}

@test "the position does not pass a change that the brokers refuse" {
  feed --order table "$KAFKA"
  { begin 0 && inserts 1 2; } >&7
  await 'stands_at 2'
  mock fail $PRODUCE $NOT_AUTHORIZED
  inserts 3 3 >&7
  ends_with 1 "$SINK"
  contains "$(<said)" millrace.shop.t 'authorization failed'
  stands_at 2
  stream 3 4 | row-sink --order table "$KAFKA"
  same "$(ids)" '1 2 3 4'
}

@test "an outage past the message timeout is waited out, and kill -9 loses nothing" {
  feed --order table "$KAFKA?message.timeout.ms=3000&reconnect.backoff.max.ms=200"
  { begin 0 && inserts 1 2; } >&7
  await 'stands_at 2'
  mock down
  inserts 3 4 >&7
  await 'grep -q "trying again" said'
  mock up
  await 'stands_at 4'
  inserts 5 20 >&7
  kill -KILL "$SINK"
  stream 1 21 | row-sink --order table "$KAFKA"
  same "$(ids | tr ' ' '\n' | awk '!seen[$0]++')" "$(seq 21)"
}

@test "a second sink on a task is refused, unless the first is silent, which then leaves" {
  feed "$KAFKA"
  { begin 0 && inserts 1 1; } >&7
  await 'stands_at 1'
  run -1 row-sink "$KAFKA" < <(stream 2 2)
  contains "$output" 'another row-sink is working on task default'
  inserts 2 2 >&7
  await 'stands_at 2'
  kill -STOP "$SINK"
  run row-sink "$KAFKA" < <(stream 3 3)
  kill -CONT "$SINK"
  same "$status" 0
  ends_with 1 "$SINK"
  contains "$(<said)" 'taken over'
  stands_at 3
}

@test "a topic of positions whose entries expire is refused" {
  mkfifo alive address
  "$ROOT/tests/bats/helpers/kafka-settings" compact,delete <alive >address 3>&- &
  exec 8>alive
  run -1 row-sink "kafka://$(head -1 address)" < <(stream 1 1)
  contains "$output" 'cleanup.policy=compact,delete' 'set it to compact'
}

@test "properties reach the library, and a message that is too large is named or set aside" {
  printf '# limits\r\nmessage.max.bytes = 2000\r\n' >kafka.conf
  { begin 0 && change insert '"after":{"id":1,"s":"'"$(printf '%03000d' 0)"'"}' && commit 1 && inserts 2 2 && finish; } >large
  run -1 row-sink "$KAFKA?config=kafka.conf" <large
  contains "$output" shop.t id=1 message.max.bytes
  row-sink --dead-letter dead "$KAFKA?config=kafka.conf" <large
  same "$(jq .after.id dead) $(ids)" '1 2'
  run -2 row-sink "$KAFKA?no.such.property=1" <large
  contains "$output" no.such.property
  run -2 row-sink "$KAFKA?sasl.password=hush" <large
  [[ $output != *hush* ]]
}

@test "a missing topic of positions is asked for as a compacted one, and never by --position" {
  mock topic millrace.positions 1
  mock refuse millrace.positions $UNKNOWN_TOPIC
  same "$(row-sink --position "$KAFKA")" snapshot
  # The mock cluster cannot create topics on request.
  run -1 row-sink "$KAFKA?socket.timeout.ms=2000" < <(stream 1 1)
  contains "$output" 'create millrace.positions with cleanup.policy=compact'
}

@test "a position of the first release is found behind those of other tasks, and a later one is refused" {
  local stored=$ROOT/tests/fixtures/kafka/positions-v1.tsv
  { cat "$stored" && seq -f $'state/other%g\t{}' 600; } | kcat -P -b "$BROKERS" -t millrace.positions -p 0 -K$'\t'
  stands_at 3
  sed 's/"version":1/"version":2/' "$stored" | kcat -P -b "$BROKERS" -t millrace.positions -p 0 -K$'\t'
  run -1 row-sink --position "$KAFKA"
  contains "$output" 'version 2'
}
