#!/usr/bin/env bats
# The largest row that PostgreSQL takes. It needs about 8 GB of memory.

load ../helpers/common
load ../helpers/servers
load ../helpers/targets

teardown() { common_teardown && stop_postgres; }

@test "a row of more than 1 GB is rejected by name, and is not tried for ever" {
  start_postgres
  {
    echo '{"op":"start","format":1,"source":"server-1","from":"v1/server=1/at=binlog.000001:4","flavor":"mariadb","version":"10.11.0-MariaDB"}'
    echo '{"op":"table","db":"shop","table":"t","columns":[{"name":"id","type":"int"},{"name":"s","type":"text","charset":"utf8mb4"}],"key":["id"]}'
    printf '{"op":"insert","db":"shop","table":"t","after":{"id":7,"s":"'
    head -c 1030M /dev/zero | tr '\0' a
    printf '%s\n' '"}}' '{"op":"commit","position":"v1/server=1/at=binlog.000001:100"}' '{"op":"end"}'
  } >stream
  run -1 row-sink "$(address postgres)" <stream
  contains "$output" 'shop.t (id=7)' 'a row of more than 1 GB'
  [[ $output != *'trying again'* ]]
}
