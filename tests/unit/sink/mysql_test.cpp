#include <doctest/doctest.h>

#include <deque>
#include <set>

#include "sink/mysql/catalog.hpp"
#include "sink/mysql/lanes.hpp"
#include "sink/mysql/literals.hpp"

namespace millrace::sink::my {
namespace {

using changes::TableName;
using changes::Type;
using changes::Value;

// Columns id, n and word, under the given unique keys.
Binding table(const std::string& name, std::vector<Shape::UniqueKey> keys, Kinship kin = {}) {
  changes::Table described;
  described.name = {"d", name};
  described.columns.resize(3);
  described.columns[0].name = "id";
  described.columns[1].name = "n";
  described.columns[2].name = "word";
  described.columns[2].type = Type::varchar;
  described.columns[2].charset = "utf8mb4";
  Shape shape = Shape::assumed_for(described);
  shape.unique_keys = std::move(keys);
  return {described, shape, std::move(kin)};
}

Shape::UniqueKey on(const std::vector<std::string>& columns) { return {columns, columns}; }

struct Changes {
  // Updates of 100 rows, whose ids rise by `shift`.
  void update(const Binding& binding, int shift = 0) {
    for (int id = 0; id < 100; ++id) {
      changes::Record& record = records.emplace_back();
      record.before = row(id);
      record.after = row(id + shift);
      all.push_back({&record, &binding});
    }
  }

  changes::Row row(int id) {
    return rows.emplace_back(3, Value(Value::Kind::number, texts.emplace_back(std::to_string(id))));
  }

  // After the trip that the plan makes through the target.
  std::set<std::size_t> lanes_of(const Binding& binding, Order order) const {
    LanePlan plan = LanePlan::decode(LanePlan::make(all, order, 4, "somewhere").encode());
    std::set<std::size_t> lanes;
    for (const Change& change : all) {
      if (change.table == &binding) lanes.insert(plan.deal(change, 0, all.size()));
    }
    return lanes;
  }

  std::deque<std::string> texts;
  std::deque<std::vector<Value>> rows;
  std::deque<changes::Record> records;
  std::vector<Change> all;
};

TEST_CASE("a table is spread over lanes only where its rows cannot collide") {
  const struct {
    std::vector<Shape::UniqueKey> keys;
    int shift;
    std::size_t lanes;
  } cases[] = {
      {{on({"id"})}, 0, 4},           {{on({"id", "word"}), on({"n", "id"})}, 0, 4},
      {{on({"id"})}, 1000, 1},        {{on({"id"}), on({"n"})}, 0, 1},
      {{on({"id"}), on({""})}, 0, 1}, {{on({"word"})}, 0, 1},
      {{{{"id"}, {}}}, 0, 1},         {{}, 0, 1},
  };
  for (const auto& one : cases) {
    CAPTURE(&one - cases);
    const Binding binding = table("t", one.keys);
    Changes batch;
    batch.update(binding, one.shift);
    CHECK(batch.lanes_of(binding, Order::key).size() == one.lanes);
    CHECK(batch.lanes_of(binding, Order::table).size() == 1);
  }
}

TEST_CASE("foreign keys tie tables to one lane, parents first") {
  const auto named = [](const char* name) { return TableName{"d", name}; };
  const auto key = [&](const char* child, const char* parent) {
    return ForeignKey{named(child), named(parent), "id", true};
  };
  auto kin = relate_tables({key("a", "b"), key("c", "z"), key("b", "z"), key("tree", "tree")},
                           [](const TableName&) { return true; });
  CHECK(kin[named("z")].depth < kin[named("b")].depth);
  CHECK(kin[named("b")].depth < kin[named("a")].depth);
  CHECK(!kin[named("a")].is_cyclic);
  CHECK(kin[named("tree")].is_cyclic);
  std::deque<Binding> tables;
  Changes batch;
  for (const char* name : {"a", "c", "tree"})
    batch.update(tables.emplace_back(table(name, {on({"id"})}, kin[named(name)])));
  CHECK(batch.lanes_of(tables[0], Order::key).size() == 1);
  CHECK(batch.lanes_of(tables[0], Order::key) == batch.lanes_of(tables[1], Order::key));
  CHECK(batch.lanes_of(tables[0], Order::key) != batch.lanes_of(tables[2], Order::key));
}

TEST_CASE("JSON gets corrections for the numbers and types that its text would lose") {
  const std::tuple<const char*, const char*, const char*> cases[] = {
      {R"({"1.50": "2.50 \" 3.50", "a": [1, 0.5, 1.0, 18446744073709551615]})", "[]", ""},
      {R"({"a'b": [0, 7.50]})", "[]", R"(,'$."a\'b"[1]',7.50)"},
      {"18446744073709551616", "[]", ",'$',18446744073709551616"},
      {"[0.30000000000000004, 0.30000000000000001]", "[]",
       ",'$[0]',0.30000000000000004e0,'$[1]',0.30000000000000001"},
      {"[1e300, 1000000000000000.0]", "[]", ",'$[0]',1e300,'$[1]',1000000000000000.0"},
      {R"({"a.b": [5]})", R"([{"path":"$.\"a.b\"[0]","type":"decimal"}])",
       R"(,'$."a.b"[0]',CAST(5 AS DECIMAL(65)))"},
      {R"({"d": "2031-02-03"})", R"([{"path":"$.d","type":"date"}])", ",'$.d',CAST('2031-02-03' AS DATE)"},
  };
  for (const auto& [text, types, corrections] : cases) {
    CHECK(json_corrections(text, changes::Json::parse(types)) == corrections);
  }
  const auto time = changes::Json::parse(R"([{"path":"$","type":"time"}])");
  CHECK(json_corrections(R"("31:59:59")", time) == ",'$',CAST('31:59:59' AS TIME(6))");
  CHECK_THROWS_AS(json_corrections(R"("-76:00:00")", time), Rejected);
}

TEST_CASE("the path of a typed JSON value is followed no deeper than its document") {
  const auto corrected = [](const std::string& path) {
    return json_corrections(R"({"a": ["2031-01-02"]})",
                            changes::Json::parse(R"([{"type":"date","path":")" + path + "\"}]"));
  };
  CHECK(corrected("$.a[0]") == ",'$.a[0]',CAST('2031-01-02' AS DATE)");
  std::string endless = "$";
  while (endless.size() < 4'000'000) endless += R"(.\"a\")";
  CHECK_THROWS_WITH(corrected(endless), doctest::Contains("lacks an element"));
}

}  // namespace
}  // namespace millrace::sink::my
