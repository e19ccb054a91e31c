// Events that no server writes. Each is refused, where it could have made a stream that cannot be read.

#include <doctest/doctest.h>

#include "binlog/events/query_event.hpp"
#include "binlog/events/row_decoder.hpp"
#include "binlog/stream/transaction_assembler.hpp"
#include "hex.hpp"
#include "source/output/stream_stage.hpp"
#include "streams.hpp"

namespace millrace::binlog {
namespace {

using doctest::Contains;
using enum EventType;

const mysql::ServerVersion kServer = mysql::parse_server_version("8.4.2");
const std::string kUuid(32, '1');

void assemble(std::initializer_list<std::pair<EventType, std::string>> events) {
  TransactionAssembler log({});
  for (const auto& [type, hex] : events) log.take({.type = type, .body = from_hex(hex)});
}

void read_map(const std::string& hex) {
  const TableMap map = parse_table_map(from_hex(hex), kServer);
  test::Collected sink;
  source::StreamStage output(sink);
  const RowDecoder decoder(map, map.table, kServer, output);
}

TEST_CASE("a GTID that a position could not carry is refused") {
  const std::string tagged_uuid = "02" + std::string(32, '2');
  const std::pair<EventType, std::string> cases[] = {
      {gtid, "00" + kUuid + "0000000000000000"},
      {gtid, "00" + kUuid + "0000000000000080"},
      {tagged_gtid, "02 40 00 0000" + tagged_uuid + "04 04 06 02ff 0c 00"},
      {tagged_gtid, "02 40 00 0000" + tagged_uuid + "04 04 06 0237 0c 00"},
      {tagged_gtid, "02 40 00 0000" + tagged_uuid + "0c 00"},
      {tagged_gtid, "02 40 00 0000 04 04 0c 00"},
      {previous_gtids, "0100000000000000" + kUuid + "0100000000000000 0100000000000000 ffffffffffffffff"},
      {previous_gtids,
       "0101000000000001" + kUuid + "022f 0100000000000000 0100000000000000 0200000000000000"},
  };
  for (const auto& event : cases) {
    CAPTURE(event.second);
    CHECK_THROWS_WITH(assemble({event}), Contains("a GTID is impossible"));
  }
}

TEST_CASE("a log with the GTIDs of both kinds of server is refused") {
  CHECK_THROWS_WITH(assemble({{gtid_list, "01000000 00000000 01000000 0100000000000000"},
                              {gtid, "00" + kUuid + "0100000000000000"},
                              {xid, ""}}),
                    Contains("both MySQL and MariaDB"));
}

TEST_CASE("a rotation to a folder is refused") {
  CHECK_THROWS_WITH(assemble({{rotate, "0400000000000000 612f"}}), Contains("name of the next file"));
}

TEST_CASE("a time zone that is not UTF-8 is refused") {
  const std::string body = from_hex("00000000 00000000 00 0000 0300 0501ff 00") + "CREATE DATABASE d";
  CHECK_THROWS_WITH(QueryEvent({.type = query, .body = body}).statement(kServer), Contains("time zone"));
}

TEST_CASE("a table map needs names and a column that shows, and stays within the limits") {
  CHECK_NOTHROW(read_map("016400 017400 0103 00 00 04020161"));
  CHECK_THROWS_WITH(read_map("0000 017400 0103 00 00"), Contains("name cannot be read"));
  CHECK_THROWS_WITH(read_map("016400 0000 0103 00 00"), Contains("name cannot be read"));
  CHECK_THROWS_WITH(read_map("016400 017400 0103 00 00 040100"), Contains("hidden"));
  CHECK_THROWS_WITH(read_map("016400 017400 0103 00 00 0841" + std::string(2 * 65, '0')),
                    Contains("more than 64 columns in a key"));
  CHECK_THROWS_WITH(read_map("016400 017400 fc0120" + std::string(2 * 8193, '1')),
                    Contains("more than 8192 columns"));
}

}  // namespace
}  // namespace millrace::binlog
