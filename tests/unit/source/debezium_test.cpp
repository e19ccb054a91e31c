#include "source/output/debezium_stage.hpp"

#include <doctest/doctest.h>

#include "changes/codec/json_document.hpp"
#include "changes/codec/reader.hpp"
#include "source/output/stream_stage.hpp"
#include "source/progress.hpp"
#include "streams.hpp"
#include "sys/error.hpp"
#include "sys/text/encoding.hpp"

namespace millrace::source {
namespace {

using namespace changes;
using namespace std::chrono_literals;

using test::Collected;

// What a stage writes for one row of a table with one column.
template <typename LastStage>
std::string rewritten(std::string_view column, std::string_view row) {
  test::Trickle input(
      fmt::format(R"({{"op":"table","db":"d","table":"t","columns":[{{"name":"c",{}}}],"key":[]}}
{}
)",
                  column, row),
      SIZE_MAX);
  Collected out;
  LastStage stage(out);
  stage.commit("ledger/order=300", 0);
  stage.flush();
  out.text.clear();
  for (Reader reader(input); const auto block = reader.next();) {
    for (const Record& record : block->records) {
      if (record.is_row()) stage.row(record);
    }
  }
  stage.flush();
  return out.text;
}

TEST_CASE("values take Debezium's form, and keep their own where it has none") {
  struct Case {
    std::string_view column, value, wanted;
  };
  const Case cases[] = {
      {R"("type":"bigint")", R"("-9223372036854775808")", "-9223372036854775808"},
      {R"("type":"bigint")", R"("9223372036854775808")", R"("9223372036854775808")"},
      {R"("type":"decimal")", R"("-19.90")", R"("-19.90")"},
      {R"("type":"double")", "1e+300", "1e+300"},
      {R"("type":"bit","length":1)", "1", "true"},
      {R"("type":"bit","length":17)", "1", R"("AQAA")"},
      {R"("type":"date")", R"("1969-12-31")", "-1"},
      {R"("type":"date")", R"("0000-00-00")", R"("0000-00-00")"},
      {R"("type":"datetime")", R"("2018-06-20 06:37:03")", "1529476623000"},
      {R"("type":"datetime","scale":4)", R"("1969-12-31 23:59:59.9999")", "-100"},
      {R"("type":"datetime")", R"("2026-02-30 00:00:00")", R"("2026-02-30 00:00:00")"},
      {R"("type":"time","scale":2)", R"("-838:59:58.25")", "-3020398250000"},
      {R"("type":"blob")", R"("/w==")", R"("/w==")"},
      {R"("type":"text","charset":"sjis")", R"({"tag":"bytes","base64":"gQ=="})",
       R"({"tag":"bytes","base64":"gQ=="})"},
      {R"("type":"text")", R"({"tag":"bytes","base64":"gQ=="})", R"({"tag":"bytes","base64":"gQ=="})"},
      {R"("type":"blob","charset":"binary")", R"("/w==")", R"("/w==")"},
      {R"("type":"enum")", R"({"tag":"ordinal","number":0})", R"({"tag":"ordinal","number":0})"},
      {R"("type":"json")", R"({"tag":"json","text":"[1.50]","types":[]})", R"("[1.50]")"},
      {R"("type":"geometry")", R"("5hAAAAE=")", R"({"wkb":"AQ==","srid":4326})"},
      {R"("type":"vector")", R"("AADAPwAAAMA=")", "[1.5,-2]"},
      {R"("type":"date")", "null", "null"},
  };
  for (const Case& given : cases) {
    const std::string row =
        fmt::format(R"({{"op":"insert","db":"d","table":"t","after":{{"c":{}}}}})", given.value);
    const std::string event = rewritten<DebeziumStage>(given.column, row);
    CHECK(event.substr(0, event.find(R"(,"source")")) ==
          fmt::format(R"({{"before":null,"after":{{"c":{}}})", given.wanted));
    CHECK(rewritten<StreamStage>(given.column, row) == row + "\n");
  }
}

TEST_CASE("an event names its source") {
  const Json event = Json::parse(rewritten<DebeziumStage>(
      R"("type":"int")",
      R"({"op":"delete","db":"d","table":"t","time":"1970-01-01T00:00:02Z","before":{"c":1}})"));
  std::string facts = event["op"].text;
  for (const char* field : {"connector", "ts_ms", "snapshot", "db", "table", "position", "row"}) {
    facts += " " + event["source"][field].text;
  }
  CHECK(facts == "d ledger 2000 false d t ledger/order=300 0");
}

TEST_CASE("a partial JSON update is applied to the document before it") {
  const auto updated = [](std::string_view before, std::string_view edits) {
    std::string document;
    sys::append_json_string(document, before);
    const std::string event = rewritten<DebeziumStage>(
        R"("type":"json")",
        fmt::format(
            R"({{"op":"update","db":"d","table":"t","before":{{"c":{}}},"after":{{"c":{{"tag":"json-diff","changes":[{}]}}}}}})",
            document, edits));
    return Json::parse(event)["after"]["c"].text;
  };
  CHECK(updated(R"({"a": [1, 2.50]})", R"({"op":"replace","path":"$.a[0]","value":"{\"b\": null}"})") ==
        R"({"a": [{"b": null}, 2.50]})");
  CHECK(updated(R"({"z": 1, "bb": 2})", R"({"op":"insert","path":"$.\"a.\"","value":"true"})") ==
        R"({"z": 1, "a.": true, "bb": 2})");
  CHECK(updated("[1, 2, 3]",
                R"({"op":"remove","path":"$[last-1]"},{"op":"insert","path":"$[9]","value":"4"})") ==
        "[1, 3, 4]");
  CHECK_THROWS_AS(updated("{}", R"({"op":"remove","path":"$.a"})"), sys::Error);
  CHECK_THROWS_WITH(updated("[1]", R"({"op":"append","path":"$[0]","value":"2"})"),
                    doctest::Contains("does not know"));
  std::string endless = "$";
  for (int i = 0; i < 500'000; ++i) endless += "[0]";
  CHECK_THROWS_WITH(updated("1", R"({"op":"replace","value":"2","path":")" + endless + "\"}"),
                    doctest::Contains("does not fit"));
}

TEST_CASE("progress is that of the copy, and then the recent rate and the lag") {
  ProgressLine line;
  const sys::Time start;
  Progress progress;
  progress.is_copying = true;
  progress.expected_rows = 300;
  line.describe(progress, start, 0);
  progress.rows = 100;
  CHECK(line.describe(progress, start + 10s, 0) == "copying 100/300 rows, 10/s, 20s left");
  progress.is_copying = false;
  progress.rows = 200;
  progress.source_time = "1970-01-01T00:01:00Z";
  CHECK(line.describe(progress, start + 12s, 63) == "200 rows, 50/s, lag 3s");
}

}  // namespace
}  // namespace millrace::source
