#include <doctest/doctest.h>

#include "apply_harness.hpp"
#include "changes/position.hpp"
#include "sink/apply/task_notes.hpp"
#include "sink/targets/mysql/copy/table_clauses.hpp"

namespace millrace::test {
namespace {

std::string place(int offset) { return fmt::format("v1/server=1/at=binlog.000001:{}", offset); }

changes::Start start_from(const std::string& word, std::vector<std::string> include) {
  const auto parts = changes::PositionParts::split(word);
  return {.position = parts.text(), .include = std::move(include), .request = std::string(parts.request)};
}

void apply_commit(sink::Continuity& continuity, const std::string& position) {
  REQUIRE(continuity.is_new(position, false));
  continuity.advance();
}

TEST_CASE("a wider filter is accepted only from a stream that answers the task's current request") {
  const sink::TaskState state{.position = place(20), .snapshot = place(10), .include = {"d.t"}};
  const std::string word = sink::resume_position(state);
  sink::TaskState earlier = state;
  earlier.position = place(10);
  sink::TaskState other = state;
  other.include = {"d.t", "d.u"};
  for (const std::string& from :
       {state.position, sink::resume_position(earlier), sink::resume_position(other)})
    CHECK_THROWS_WITH(sink::Continuity(state, {}).begin_stream(start_from(from, {"d.*"})),
                      doctest::Contains("wider"));

  sink::Continuity continuity(state, {});
  continuity.begin_stream(start_from(word, {"d.*"}));
  CHECK(continuity.state().include == state.include);
  apply_commit(continuity, place(20) + "/copying=1");
  CHECK(continuity.state().include == std::vector<std::string>{"d.*"});
}

TEST_CASE("a stream clears the notes that it answers, and must answer for a damaged table") {
  sink::TaskState state{.position = place(20), .renames = {"d.*=e.*"}, .recopy = {"d.a"}};
  const std::string word = sink::resume_position(state);
  sink::note_recopy(state, "d.b");
  sink::Continuity continuity(state, state.renames);
  continuity.begin_stream(start_from(word, {}));
  apply_commit(continuity, place(20) + "/copying=1");
  CHECK(continuity.state().recopy == std::vector<std::string>{"d.b"});

  state.damaged = {{{"e", "m"}, "e.m is half written", ""}};
  CHECK_THROWS_WITH(sink::Continuity(state, state.renames).begin_stream(start_from(word, {})),
                    doctest::Contains("half written"));
  const changes::Start answering = start_from(sink::resume_position(state), {});
  CHECK(changes::CopyRequest::parse(answering.request).covers("d.m"));
  CHECK_NOTHROW(sink::Continuity(state, state.renames).begin_stream(answering));
}

TEST_CASE("a stop at a copy's own statements can be skipped although the log has moved on") {
  sink::TaskState state{.position = place(20) + "/copying=3", .stopped_at = place(20) + "/copying=1"};
  sink::note_skip(state, state.stopped_at);
  sink::Continuity continuity(state, {});
  continuity.begin_stream(start_from(state.position, {}));
  REQUIRE(continuity.is_new(place(30) + "/copying=3", true));
  CHECK_FALSE(continuity.is_skipped());
  continuity.advance();
  REQUIRE(continuity.is_new(place(30) + "/copied=4", true));
  CHECK(continuity.is_skipped());
  continuity.advance();
  CHECK(continuity.state().stopped_at.empty());
}

TEST_CASE("a task's notes survive encoding") {
  const sink::TaskState state{
      .former_filters = {{{"d.*"}, {"d.x"}}}, .recopy = {"d.t"}, .stopped_at = place(9), .skips_stop = true};
  CHECK(sink::TaskState::decode(state.encode()) == state);
}

TEST_CASE("the indexes of a printed table keep their exact text") {
  const auto clauses = sink::my::table_clauses(
      "CREATE TABLE `t(` (\n  `key` int,\n  UNIQUE KEY `a,``b` (`key`,`x`(3)) COMMENT '),' /*!80000 "
      "INVISIBLE */\n) COMMENT='(,'",
      {});
  REQUIRE(clauses.size() == 2);
  CHECK(clauses[0].kind == sink::my::TableClause::Kind::column);
  CHECK(clauses[1].name == "a,`b");
  CHECK(clauses[1].text == "UNIQUE KEY `a,``b` (`key`,`x`(3)) COMMENT '),' /*!80000 INVISIBLE */");
  CHECK(sink::my::table_clauses(sink::my::clause_list(clauses), {}).at(1).text == clauses[1].text);
  CHECK(sink::my::table_clauses("(UNIQUE)", {}).at(0).kind == sink::my::TableClause::Kind::other);
}

}  // namespace
}  // namespace millrace::test
