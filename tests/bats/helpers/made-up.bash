# shellcheck shell=bash
# Streams that need no server. Transaction N ends at offset 100 N, N seconds after ten o'clock.

at() { echo "v1/server=1/at=binlog.000001:$(($1 * 100))"; }

# begin N: a stream that starts after transaction N.
begin() {
  echo '{"op":"start","format":1,"source":"server-1","from":"'"$(at "$1")"'","flavor":"mariadb","version":"10.11.0-MariaDB"}'
  echo '{"op":"table","db":"shop","table":"t","columns":[{"name":"id","type":"int"},{"name":"s","type":"text","charset":"utf8mb4","nullable":true}],"key":["id"]}'
}

# change OP IMAGES
change() { echo '{"op":"'"$1"'","db":"shop","table":"t",'"$2"'}'; }
commit() { printf '{"op":"commit","position":"%s","time":"2026-05-04T10:00:%02dZ"}\n' "$(at "$1")" "$1"; }
finish() { echo '{"op":"end"}'; }

# inserts FIRST LAST: transactions that each insert the row with their number.
inserts() {
  local n
  for ((n = $1; n <= $2; n++)); do change insert '"after":{"id":'$n',"s":null}' && commit $n; done
}

# stream FIRST LAST: a whole stream of those.
stream() { begin $(($1 - 1)) && inserts "$1" "$2" && finish; }

# feed OPTION...: starts row-sink as $SINK on what is written to descriptor 7, with its messages in `said`.
feed() {
  rm -f feed
  mkfifo feed
  row-sink "$@" <feed 2>said 3>&- &
  # shellcheck disable=SC2034 # for the caller
  SINK=$!
  exec 7>feed
}

# ends_with STATUS PID
ends_with() {
  local status=0
  wait "$2" || status=$?
  same "$status" "$1"
}

# ask SOCKET PATH [CURL-OPTION...]
ask() { curl -fsS --noproxy '*' --unix-socket "$1" "${@:3}" "http://localhost/$2"; }
