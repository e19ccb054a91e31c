// The stages, fed by a source that has no SQL and no binlog.

#include <doctest/doctest.h>

#include "source/output/progress_stage.hpp"
#include "source/output/redaction_stage.hpp"
#include "source/output/stream_stage.hpp"
#include "source/output/table_writer.hpp"
#include "streams.hpp"
#include "sys/error.hpp"

namespace millrace::source {
namespace {

using doctest::Contains;

struct NoDefinitions final : SchemaRedactor {
  void start(const changes::Start&) override {}
  void redact_definition(const changes::Table&, changes::Table&) const override {}
  changes::Ddl redact(const changes::Ddl& ddl, Masker&) const override { return ddl; }
  changes::Value default_of(const changes::Table&, std::size_t, std::string&) const override { return {}; }
};

struct Pipeline {
  static RedactionRules rules() {
    RedactionRules rules;
    rules.add(Treatment::mask, "d.people.name");
    rules.add(Treatment::drop, "d.people.card");
    return rules;
  }

  // Inserts a row that has the first values of name, card and town.
  void insert(const std::string& table_name, std::vector<std::string> values) {
    changes::Table table;
    table.name = {"d", table_name};
    for (const char* name : {"name", "card", "town"}) {
      table.columns.emplace_back().name = name;
      table.columns.back().type = changes::Type::text;
    }
    TableWriter writer(progress, table);
    writer.announce();
    writer.write_row({RowOp::insert, 60}, [&](auto& row) {
      row.begin_image(false);
      for (std::size_t i = 0; i < values.size(); ++i)
        row.column(i).text(values[i], changes::Charset("utf8mb4"));
      row.end_image();
    });
  }

  bool has(std::string_view text) {
    progress.flush();
    return out.text.find(text) != std::string::npos;
  }

  test::Collected out;
  StreamStage stream{out};
  NoDefinitions definitions;
  RedactionStage redaction{stream, rules(), "key", definitions};
  ProgressStage progress{redaction};
};

TEST_CASE_FIXTURE(Pipeline, "only tables with hidden columns leave the fast path, and all rows are counted") {
  insert("people", {"The quick brown fox jumps over the lazy dog", "secret", "Oslo"});
  insert("shops", {"Tea \"house\""});
  progress.commit("ledger/order=7", 61);
  CHECK(progress.bypass_for({"d", "people"}) == nullptr);
  CHECK(progress.bypass_for({"d", "shops"}) != nullptr);
  // A well-known example of HMAC-SHA-256.
  CHECK(has(R"("table":"people","time":"1970-01-01T00:01:00Z","after":{"name":)"
            R"("f7bc83f430538424b13298e6aa6fb143ef4d59a14946175997479dbc2d1a3cd8","town":"Oslo"}})"));
  CHECK(has(R"("table":"shops","time":"1970-01-01T00:01:00Z","after":{"name":"Tea \"house\""}})"));
  CHECK(!has("secret"));
  CHECK(progress.progress().rows == 2);
  CHECK(progress.progress().position == "ledger/order=7");
  CHECK(progress.progress().lag(64) == 3);
}

TEST_CASE_FIXTURE(Pipeline, "a refused row is not written, and the records before it are") {
  insert("shops", {"first"});
  CHECK_THROWS_WITH(insert("people", {}), Contains("lacks the masked column name"));
  CHECK(has("first"));
  CHECK(!has(R"("op":"insert","db":"d","table":"people")"));
}

}  // namespace
}  // namespace millrace::source
