#include <doctest/doctest.h>

#include <random>

#include "binlog/events/collations.hpp"
#include "binlog/events/gtid_events.hpp"
#include "binlog/events/row_decoder.hpp"
#include "binlog/input/dump_connection.hpp"
#include "binlog/schema/describe.hpp"
#include "binlog/stream/event_spool.hpp"
#include "ddl/catalog.hpp"
#include "hex.hpp"
#include "mysql/bound.hpp"
#include "source/output/stream_stage.hpp"
#include "streams.hpp"

namespace millrace::binlog {
namespace {

using test::Collected;

struct WithoutFastPath final : source::StreamStage {
  using StreamStage::StreamStage;
  changes::Writer* bypass_for(const changes::TableName&) override { return nullptr; }
};

// The value that an insert of `image` into a table of one column puts in the stream.
std::string decode(const std::string& type_and_metadata, const std::string& image,
                   const std::string& extras = "") {
  const mysql::ServerVersion server = mysql::parse_server_version("5.5.27");
  const TableMap map = parse_table_map(from_hex("016400 017400 01") + type_and_metadata[0] +
                                           static_cast<char>(type_and_metadata.size() - 1) +
                                           type_and_metadata.substr(1) + '\1' + extras,
                                       server);
  const std::string body = from_hex("010000000000 0100 01 01 00") + image;
  Collected sink;
  const auto write = [&](source::Stage& output) {
    RowDecoder decoder(map, map.table, server, output);
    RowQuery query;
    decoder.announce();
    const RowsEvent rows({.type = EventType::write_rows_v1, .body = body});
    decoder.write(rows, rows.header(), query);
    output.flush();
  };
  source::StreamStage direct(sink);
  write(direct);
  Collected from_records;
  WithoutFastPath indirect(from_records);
  write(indirect);
  CHECK(from_records.text == sink.text);
  const std::size_t start = sink.text.find("\"@1\":") + 5;
  return sink.text.substr(start, sink.text.size() - start - 3);
}

struct ValueCase {
  const char* column;
  const char* image;
  const char* want;
  const char* extras = "";
};

constexpr ValueCase kValues[] = {
    {"09", "000080", "-8388608"},
    {"09", "000080", "8388608", "010180"},
    {"08", "0000000000002000", "9007199254740992"},
    {"08", "0100000000002000", "\"9007199254740993\""},
    {"08", "ffffffffffffffff", "\"18446744073709551615\"", "010180"},
    {"10 0101", "0101", "257"},
    {"0d", "00", "0"},
    {"0d", "ff", "2155"},
    {"f6 0e04", "810dfb38d204d2", "\"1234567890.1234\""},
    {"f6 0e04", "7ef204c72dfb2d", "\"-1234567890.1234\""},
    {"f6 0202", "7a", "\"-0.05\""},
    {"04 04", "cdcccc3d", "0.1"},
    {"05 08", "0000000000000080", "-0"},
    {"0a", "43de0f", "\"2031-02-03\""},
    {"13 02", "7ffffff9", "\"-00:00:00.07\""},
    {"13 00", "b46efb", "\"838:59:59\""},
    {"12 00", "8000000000", "\"0000-00-00 00:00:00\""},
    {"11 01", "7fffffff32", "\"2038-01-19T03:14:07.5Z\""},
    {"11 00", "00000000", "\"0000-00-00T00:00:00Z\""},
    // The forms of MySQL 5.5.
    {"0b", "590a80", "\"-838:59:59\""},
    {"0c", "7787d105f15a0000", "\"9999-12-31 23:59:59\""},
    {"07", "01000000", "\"1970-01-01T00:00:01Z\""},
    // Strings: without metadata, in latin1, and as bytes.
    {"0f 0a00", "03 c3a922", "\"é\\\"\""},
    {"0f 0a00", "01 e9", R"({"tag":"bytes","base64":"6Q=="})"},
    {"0f 0a00", "01 e9", "\"é\"", "020108"},
    {"fe fe04", "01 61", "\"YQAAAA==\"", "02013f"},
    {"fe cefc", "0100 61", "\"a\""},
    {"fe f701", "02", R"({"tag":"ordinal","number":2})"},
    {"fe f801", "05", "\"a,c\"", "0507 03 0161 0162 0163"},
    {"f5 04", "00000000", "\"null\""},
    {"f5 04", "0f000000 02 0200 0e00 040100 0c0a00 03610862", R"("[true, \"a\\bb\"]")"},
};

TEST_CASE("MariaDB 11's VECTOR, which it logs as VARBINARY, and its collations are understood") {
  const mysql::ServerVersion server = mysql::parse_server_version("11.8.2-MariaDB-log");
  const ddl::Table table = ddl::parse_table(
      "CREATE TABLE t (v vector(3) NOT NULL, s varchar(2) COLLATE uca1400_ai_ci NOT NULL, "
      "VECTOR KEY `v` (`v`) `M`='6' `DISTANCE`='cosine') DEFAULT CHARSET=utf8mb4 "
      "COLLATE=utf8mb4_uca1400_as_cs",
      {"d", schema::dialect_of(server)});
  // No metadata, the collations 63 and 2304, and the names too.
  for (const std::string extras : {"", "0304 3f fc0009", "0304 3f fc0009 0404 0176 0173"}) {
    const TableMap map = parse_table_map(from_hex("016400 017400 02 0f0f 04 0c00 0800 00" + extras), server);
    CHECK(schema::contradiction(map, table) == "");
    CHECK(schema::complete(map, table).columns == schema::stream_table(table).columns);
  }
  CHECK(charset_of_collation(579) == "utf8mb3");
  CHECK(charset_of_collation(611) == "utf8mb4");
}

TEST_CASE("each type decodes to its value") {
  for (const ValueCase& row : kValues) {
    CAPTURE(std::string(row.column));
    CHECK(decode(from_hex(row.column), from_hex(row.image), from_hex(row.extras)) == row.want);
  }
}

TEST_CASE("a value that is cut short is an error, and one that is scrambled is a value or an error") {
  std::mt19937 random(1);
  int refused = 0;
  for (const ValueCase& row : kValues) {
    const std::string image = from_hex(row.image);
    CHECK_THROWS_AS(decode(from_hex(row.column), image.substr(0, image.size() - 1)), sys::Error);
    for (int round = 0; round < 200; ++round) {
      std::string parts[] = {from_hex(row.column), image, from_hex(row.extras)};
      std::string& part = parts[random() % (parts[2].empty() ? 2 : 3)];
      part[random() % part.size()] = static_cast<char>(random());
      try {
        decode(parts[0], parts[1], parts[2]);
      } catch (const sys::Error&) {
        ++refused;
      }
    }
  }
  CHECK(refused > 1000);
}

TEST_CASE("a tagged GTID is read from its variable-length fields") {
  const std::string body =
      from_hex("02 40 00 0000 02 02020202020202020202020202020202 04 6109 06 046869 0c 07 24f400");
  GtidEvent gtid;
  gtid.read({.type = EventType::tagged_gtid, .body = body});
  mysql::GtidSet set;
  gtid.add_to(set);
  CHECK(set.text() == "01010101-0101-0101-0101-010101010101:hi:300");
  CHECK(gtid.commit_time == 1);
}

TEST_CASE("offsets go on past 4 GB, and past events that the server leaves out") {
  constexpr std::uint64_t kWrap = std::uint64_t{1} << 32;
  CHECK(end_offset(kWrap - 10, 20, 30) == kWrap + 20);
  CHECK(end_offset(kWrap + 20, 500, 30) == kWrap + 500);
  CHECK(end_offset(kWrap + 20, 0, 30) == kWrap + 50);
}

TEST_CASE("a spool gives back what was not rolled back, from memory or from its file") {
  for (const std::size_t limit : {std::size_t{0}, std::size_t{200}, std::size_t{1} << 20}) {
    EventSpool spool(limit);
    const auto add = [&](std::string_view letters, EventType type = EventType::write_rows) {
      for (const char& letter : letters) spool.add({.type = type, .body = {&letter, 1}});
    };
    add("abc");
    spool.roll_back_to(2);
    add("de");
    add("Q", EventType::query);
    spool.roll_back_to(1);
    add("fgh");
    spool.roll_back_to(8);
    std::string kept;
    spool.replay([&](const Event& event) { kept += event.body; });
    CHECK(kept == "aQfg");
  }
}

TEST_CASE("every form of a start is told apart") {
  using mysql::Bound;
  using enum Bound::Kind;
  CHECK(Bound::parse_from("Snapshot\r\n").kind == snapshot);
  CHECK(Bound::parse_from("v1/server=1/at=b.1:4").kind == position);
  CHECK(Bound::parse_from("0-1-5").kind == gtids);
  CHECK(Bound::parse_from("3e11fa47-71ca-11e1-9e33-c80aa9429562:7").kind == gtids);
  CHECK(Bound::parse_from("/var/lib/mysql/binlog.000007:0").position.point.text() == "binlog.000007:4");
  for (const char* text : {"2026-05-04T10:00:00Z", "2026-05-04 10:00", "2026-05-04T12:30:00.75+02:30",
                           "2026-05-04 03:00:00 -0700"}) {
    CHECK(Bound::parse_from(text).time == 1777888800);
  }
  for (const char* text : {"", "soon", "2026-02-30", "2026-05-04T24:00", "2026-05-04 10", "binlog.000007"}) {
    CHECK_THROWS_AS(Bound::parse_from(text), sys::UsageError);
  }
}

TEST_CASE("a logged statement on a table without a database is damage") {
  changes::Ddl record{"", "CREATE TABLE t (id INT)"};
  CHECK_THROWS_WITH(schema::add_changes(record, {}, {}), doctest::Contains("without a database"));
  record.sql = "CREATE TABLE shop.t (id INT)";
  schema::add_changes(record, {}, {});
  CHECK(record.changes->at(0).name.text() == "shop.t");
}

}  // namespace
}  // namespace millrace::binlog
