#include <doctest/doctest.h>

#include "cli/metrics.hpp"
#include "sink/apply/dead_letter.hpp"
#include "sink/apply/until.hpp"
#include "sink/targets/kafka/client/properties.hpp"
#include "sink/targets/kafka/message_encoder.hpp"
#include "sink/verify/drift_detector.hpp"
#include "sys/io/atomic_file.hpp"
#include "sys/io/files.hpp"
#include "temporary_directory.hpp"

namespace millrace::sink {
namespace {

TEST_CASE("names stay text in the status and in metrics") {
  cli::Metrics metrics("p");
  const cli::Metrics::Sample samples[] = {{{"a\"\\\n", "x"}, 1}, {{"a\"\\\n", "y"}, 2}, {{"b", "x"}, 3e9}};
  metrics.gauge("lag", "Unknown.", std::nullopt);
  metrics.counters("tables", "rows", "Rows.", {"db", "op"}, samples);
  CHECK(metrics.json() == R"({"lag":null,"tables":{"a\"\\\n":{"x":1,"y":2},"b":{"x":3000000000}}})"
                          "\n");
  CHECK(metrics.prometheus() == R"(# HELP p_rows_total Rows.
# TYPE p_rows_total counter
p_rows_total{db="a\"\\\n",op="x"} 1
p_rows_total{db="a\"\\\n",op="y"} 2
p_rows_total{db="b",op="x"} 3000000000
)");
}

TEST_CASE("a note of version 1 takes back the dead letters whose commit never came") {
  const TemporaryDirectory scratch;
  const std::string path = scratch.path() + "/letters";
  const auto reopened = [&](const std::string& note, std::uint64_t commits) {
    for (const auto& [name, text] :
         {std::pair(path, std::string("{\"id\":1}\n{\"id\":2}\n")), {path + ".pending", note}}) {
      sys::AtomicFile file(name, 0600);
      file.write(text);
      file.commit();
    }
    TaskState stored;
    stored.commits = commits;
    stored.writer = "a1b2";
    const DeadLetter letters(path, stored);
    return sys::read_file(path);
  };
  const std::string note = sys::read_file("tests/fixtures/sink/dead-letter-v1.pending");
  CHECK(reopened(note, 7) == "{\"id\":1}\n");
  CHECK(reopened(note, 8) == "{\"id\":1}\n{\"id\":2}\n");
  CHECK_THROWS_WITH(reopened("2" + note.substr(1), 7), doctest::Contains("version 2"));
  CHECK_THROWS_WITH(reopened("1\nnine\ncommit 7 a1b2\n", 7), doctest::Contains("damaged"));
}

TEST_CASE("a Kafka address asks for TLS off loopback, and holds no secret") {
  using kafka::parse_address;
  CHECK(!parse_address("kafka://127.0.0.1:9092,localhost,[::1]:9092").contains("security.protocol"));
  CHECK(parse_address("kafka://localhost,127.example:9092").at("security.protocol") == "ssl");
  CHECK(parse_address("kafka://k1?security.protocol=plaintext").at("security.protocol") == "plaintext");
  CHECK(parse_address("kafka://k1/?client.id=a%26b").at("client.id") == "a&b");
  for (const char* wrong : {"kafka://", "kafka://k1/topic", "kafka://u:p@k1", "kafka://k1?ssl.key.password=p",
                            "kafka://k1?enable.idempotence=false", "kafka://k1?acks"}) {
    CHECK_THROWS_AS(parse_address(wrong), sys::UsageError);
  }
}

TEST_CASE("tables find their topics") {
  kafka::TopicRouter topics;
  CHECK(topics.of({"a b", "é"}) == "millrace.a-20b.-c3-a9");
  topics.add("shop.o*=orders");
  topics.add("millrace.{table}");
  CHECK(topics.of({"shop", "order_1"}) == "orders");
  CHECK(topics.of({"shop", "item"}) == "millrace.item");
  CHECK_THROWS_AS(topics.of({"shop", "positions"}), sys::Error);
  CHECK_THROWS_AS(topics.add("{schema}"), sys::UsageError);
}

TEST_CASE("--until takes a GTID set") {
  const Until until("0-1-5");
  CHECK(!until.is_reached_by("v1/server=1/at=b.1:9/gtid=0-1-4"));
  CHECK(until.check_start("v1/server=1/at=b.1:9/gtid=0-1-5"));
  CHECK_THROWS_AS(until.check_start("v1/server=1/at=b.1:9/gtid=0-1-6"), sys::Error);
}

TEST_CASE("only a row that stands still on one side can have drifted") {
  const verify::RowKey stuck{"1"}, lagging{"2"}, busy{"3"}, lost{"4"};
  verify::DriftDetector suspects;
  for (const verify::RowKey& key : {stuck, lagging, busy, lost}) suspects.add(key);
  std::vector<verify::RowDifference> found;
  for (std::uint64_t round = 1; round <= 3; ++round) {
    CHECK(found.empty());
    suspects.see_source({{stuck, {1, 0}}, {lagging, {1, 0}}, {busy, {round, 0}}, {lost, {round, 0}}});
    suspects.see_source({{stuck, {1, 0}}, {lagging, {2, 0}}, {busy, {round, 2}}, {lost, {round, 2}}});
    found = suspects.end_round({{lagging, {1, 0}}, {busy, {round, 1}}});
  }
  CHECK(found == std::vector<verify::RowDifference>{{stuck, "missing"}});
  CHECK(suspects.take_unchanged() == std::vector<verify::RowDifference>{{lost, "missing"}});
  CHECK(suspects.keys() == std::vector<verify::RowKey>{busy});
}

}  // namespace
}  // namespace millrace::sink
