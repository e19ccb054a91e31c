#include <doctest/doctest.h>

#include <deque>
#include <map>
#include <random>

#include "mysql/position_kind.hpp"
#include "sink/apply/continuity.hpp"
#include "sink/apply/renames.hpp"
#include "sink/target.hpp"
#include "sink/targets/change_merger.hpp"

namespace millrace::sink {
namespace {

using changes::Record;
using changes::Row;
using changes::TableName;
using changes::Value;

// For the whole suite, as in row-sink.
[[maybe_unused]] const bool kKnowsBinlogs =
    (changes::register_position_kind(mysql::binlog_position_kind()), true);

// Rows of a key and a value.
class Rows {
 public:
  Row make(int key, int value) { return rows_.emplace_back(std::vector{number(key), number(value)}); }

 private:
  Value number(int n) { return {Value::Kind::number, texts_.emplace_back(std::to_string(n))}; }

  std::deque<std::string> texts_;
  std::deque<std::vector<Value>> rows_;
};

Record change(Row before, Row after) {
  Record record;
  record.before = before;
  record.after = after;
  return record;
}

int cell(Row row, std::size_t column) { return std::stoi(std::string(row[column].text())); }

TEST_CASE("merged changes leave what they leave one by one, and expect the rows that are there") {
  for (unsigned seed = 0; seed < 100; ++seed) {
    std::mt19937 random(seed);
    const auto pick = [&] { return static_cast<int>(random() % 12) * 99999999 - 99999999; };
    std::map<int, int> source;
    for (int i = 0; i < 6; ++i) source[pick()] = 0;
    std::map<int, int> target = source;
    Rows rows;
    ChangeMerger set({0});
    for (int step = 1; step < 40; ++step) {
      const int from = pick();
      const int to = random() % 2 == 0 ? from : pick();
      const Row before = source.contains(from) ? rows.make(from, source[from]) : Row();
      source.erase(from);
      const Row after = !source.contains(to) && random() % 3 > 0 ? rows.make(to, source[to] = step) : Row();
      set.add(change(before, after));
    }
    const NetChanges net = set.take();
    for (const Row row : net.deleted) CHECK(target.erase(cell(row, 0)) == 1);
    for (const Row row : net.transient) CHECK(!target.contains(cell(row, 0)));
    for (const Row row : net.updated) target.at(cell(row, 0)) = cell(row, 1);
    for (const Row row : net.inserted) CHECK(target.emplace(cell(row, 0), cell(row, 1)).second);
    CHECK(target == source);
    CHECK(set.empty());
  }
}

TEST_CASE("merged rows come in the order of their keys, and contradictions are rejected") {
  Rows rows;
  ChangeMerger set({0});
  for (const int key : {100, 9, 1000000002, 1000000001, 20}) set.add(change({}, rows.make(key, 0)));
  std::vector<int> keys;
  for (const Row row : set.take().inserted) keys.push_back(cell(row, 0));
  CHECK(keys == std::vector{9, 20, 100, 1000000001, 1000000002});
  for (int twice = 0; twice < 2; ++twice) set.add(change({}, rows.make(1, 0)));
  CHECK_THROWS_AS(set.take(), Rejected);
}

std::string at(int offset, int server = 1) {
  return fmt::format("v1/server={}/at=binlog.000001:{}", server, offset);
}

changes::Start start(const std::string& position, bool is_snapshot = false, const std::string& glob = "a.*") {
  changes::Start made;
  made.position = position;
  made.is_snapshot = is_snapshot;
  made.include = {glob};
  return made;
}

TaskState state(const std::string& position, const std::string& snapshot) {
  TaskState made;
  made.position = position;
  made.snapshot = snapshot;
  made.include = {"a.*"};
  return made;
}

TEST_CASE("a task takes the streams that continue it") {
  using enum Continuity::Opening;
  const TaskState following = state(at(200), at(100));
  const struct {
    TaskState stored;
    changes::Start stream;
    std::optional<Continuity::Opening> opening;
  } cases[] = {
      {{}, start(at(500)), changes},
      {{}, start(at(500), true), copy},
      {state("", at(100)), start(at(500), true, "b.*"), copy},
      {state("", at(100)), start(at(100)), {}},
      {following, start(at(200)), changes},
      {following, start(at(50), false, "a.t"), changes},
      {following, start(at(100), true), known_copy},
      {following, start(at(200), true), {}},
      {following, start(at(201)), {}},
      {following, start(at(200, 2)), {}},
      {following, start(at(200), false, "*.*"), {}},
      {state(at(200), ""), start(at(200), false, "*.*"), changes},
      {state(at(200), ""), start(at(200), true), {}},
  };
  for (const auto& one : cases) {
    CAPTURE(&one - cases);
    Continuity continuity(one.stored, {});
    if (one.opening) {
      CHECK(continuity.begin_stream(one.stream) == *one.opening);
    } else {
      CHECK_THROWS_AS(continuity.begin_stream(one.stream), sys::Error);
    }
  }
}

TEST_CASE("only a new transaction moves the state, and narrows its filter") {
  Continuity continuity(state(at(200), at(100)), {});
  continuity.begin_stream(start(at(100), false, "a.t"));
  CHECK(!continuity.is_new(at(200), true));
  CHECK(continuity.state() == state(at(200), at(100)));
  REQUIRE(continuity.is_new(at(300), true));
  continuity.advance();
  CHECK(continuity.state().position == at(300));
  CHECK(continuity.state().include == std::vector<std::string>{"a.t"});
}

// Applies a stream of one transaction that continues the task.
TaskState after_stream(const TaskState& stored, changes::Start stream, bool skips_ddl = false) {
  const int from = stored.position.empty() ? 100 : std::stoi(stored.position.substr(at(0).size() - 1));
  stream.position = at(from);
  Continuity continuity(stored, {}, skips_ddl);
  continuity.begin_stream(stream);
  REQUIRE(continuity.is_new(at(from + 100), true));
  continuity.advance();
  return TaskState::decode(continuity.state().encode());
}

TEST_CASE("a task keeps the kinds of change that it began with") {
  const auto with = [](std::vector<std::string> ops) {
    changes::Start made = start("");
    made.ops = std::move(ops);
    return made;
  };
  const auto whole = with({"ddl", "delete", "insert", "update"});
  const auto rows_only = with({"insert", "update", "delete"});
  const TaskState task = after_stream(state(at(200), at(100)), whole);
  CHECK_THROWS_WITH(after_stream(task, with({"insert"})), doctest::Contains("--ops insert, and the task"));
  CHECK_THROWS_AS(after_stream(task, rows_only), sys::Error);
  CHECK(after_stream(task, rows_only, true).ops == task.ops);
  CHECK(after_stream(task, with({"insert", "update", "delete", "ddl", "dcl"})).ops == task.ops);
  CHECK(after_stream(task, with({})).ops == task.ops);
  CHECK_THROWS_WITH(after_stream(after_stream({}, with({"insert"})), whole),
                    doctest::Contains("'a.*' --ops insert --from"));
}

TEST_CASE("a task without a copy takes more tables, until it has left one out") {
  const TaskState wider = after_stream(after_stream({}, start("", false, "a.t")), start("", false, "a.*"));
  const TaskState narrowed =
      after_stream(after_stream(wider, start("", false, "*.*")), start("", false, "a.t"));
  CHECK_THROWS_WITH(after_stream(narrowed, start("", false, "a.*")), doctest::Contains("wider"));
}

TEST_CASE("the positions of a stream never go backwards, and advance with each change") {
  for (const TaskState& stored : {TaskState(), state(at(200), ""), state(at(900), "")}) {
    Continuity continuity(stored, {});
    continuity.begin_stream(start(at(200)));
    CHECK_THROWS_WITH(continuity.is_new(at(100), false), doctest::Contains("goes backwards"));
    CHECK_THROWS_WITH(continuity.is_new(at(200), true), doctest::Contains("does not advance"));
    if (continuity.is_new(at(400), true)) continuity.advance();
    CHECK(!continuity.is_new(at(400), false));
    CHECK_THROWS_WITH(continuity.is_new(at(300), true), doctest::Contains("goes backwards"));
    CHECK_THROWS_WITH(continuity.is_new(at(400), true), doctest::Contains("does not advance"));
  }
}

TEST_CASE("a task's state reads back, and a later version is refused by name") {
  const TaskState full{7, "w", at(2), at(1), {"a\".*", "é.*"}, {"a.b"}, {"a.*=b.*"}, 3, {}, {"insert"}, true};
  CHECK(TaskState::decode(full.encode()) == full);
  CHECK_THROWS_WITH(TaskState::decode(R"({"version":2})"), doctest::Contains("version 2"));
  CHECK_THROWS_WITH(TaskState::decode("{"), doctest::Contains("damaged"));
}

TEST_CASE("rules of --rename") {
  Renames renames;
  for (const char* rule : {"a.*=b.*", "a.t=c.u", R"(x\.y.t\==z.t.t)"}) renames.add(rule);
  CHECK(renames.apply({"a", "s"}) == TableName{"b", "s"});
  CHECK(renames.apply({"a", "t"}) == TableName{"c", "u"});
  CHECK(renames.apply({"a", ""}) == TableName{"b", ""});
  CHECK(renames.apply({"x.y", "t="}) == TableName{"z", "t.t"});
  CHECK(!renames.source_of({"a", "s"}));
  CHECK(!renames.source_of({"b", "t"}));
  CHECK(renames.source_of({"b", "s"}) == TableName{"a", "s"});
  CHECK(renames.source_of({"c", "u"}) == TableName{"a", "t"});
  CHECK(renames.source_of({"c", "v"}) == TableName{"c", "v"});
  for (const char* rule : {"p=q", "p.*", "p.*=q.t", "p.t*=q.t*", "*.t=q.t", "p.t=q.t=r.t", "a.*=d.*",
                           "p.*=millrace.*", "p.*=b.*", "p.t=c.u", "p.\xe9=q.t"}) {
    CAPTURE(rule);
    CHECK_THROWS_AS(renames.add(rule), sys::UsageError);
  }
}

TEST_CASE("a statement is refused if --rename would let it reach another table") {
  Renames renames;
  for (const char* rule : {"a.*=b.*", "a.t=c.u", "a.v=b.w", "x.*=y.*", "y.*=x.*", "x.p=y.q", "x.q=y.p"})
    renames.add(rule);
  const auto renamed = [&](const char* sql) { return renames.apply(changes::Ddl{"b", sql}, {}).sql; };
  for (const char* sql : {"DROP TABLE IF EXISTS c.u", "TRUNCATE s", "CREATE TABLE IF NOT EXISTS a.w (n INT)",
                          "RENAME TABLE c.s TO c.u", "CREATE TABLE c.s LIKE c.u", "DROP DATABASE b",
                          "ALTER TABLE c.s ADD FOREIGN KEY (n) REFERENCES u (n)", "DROP PROCEDURE b.p"}) {
    CAPTURE(sql);
    CHECK_THROWS_WITH(renamed(sql), doctest::Contains("would go there too"));
  }
  CHECK_THROWS_WITH(renamed("DROP DATABASE a"), doctest::Contains("would leave c.u"));
  CHECK_THROWS_WITH(renamed("DROP DATABASE c"), doctest::Contains("would also drop c.u"));
  CHECK(renamed("DROP DATABASE x") == "DROP DATABASE `y`");
  CHECK(renamed("DROP TABLE a.t, x.p, x.q, y.p, c.s") ==
        "DROP TABLE `c`.`u`, `y`.`q`, `y`.`p`, `x`.`p`, c.s");
  CHECK(renamed("DROP PROCEDURE c.u") == "DROP PROCEDURE c.u");
}

}  // namespace
}  // namespace millrace::sink
