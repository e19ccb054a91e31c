#include <doctest/doctest.h>

#include "apply_harness.hpp"

// Tasks whose positions are of kinds that row-sink does not know, or carry a copy's progress.
namespace millrace::sink {
namespace {

using namespace test::stream;
using doctest::Contains;
using test::Task;

std::string one(int id, const std::string& position, std::string_view op = "insert") {
  return rows(id, id, op) + commit(position);
}

TEST_CASE("positions of an unknown kind that have an order get every check") {
  const auto lsn = [](int n, int log = 7) {
    return fmt::format("pg/log={}/order={:016X}/lsn=0/{:X}", log, n, n);
  };
  Task task;
  task.apply(start(lsn(9)) + one(1, lsn(10)) + one(2, lsn(16)) + kEnd);
  task.apply(start(lsn(9), "") + one(1, lsn(10)) + one(2, lsn(16)) + one(3, lsn(255)) + kEnd);
  CHECK_THROWS_WITH(task.apply(start(lsn(256)) + kEnd), Contains("missing; the task needs: pg-fetch --from"));
  CHECK_THROWS_WITH(task.apply(start(lsn(255, 8)) + kEnd), Contains("unrelated source"));
  CHECK_THROWS_WITH(task.apply(start("v1/server=1/at=b.1:4") + kEnd), Contains("unrelated source"));
  CHECK_THROWS_WITH(task.apply(start(lsn(255)) + one(4, lsn(254)) + kEnd), Contains("goes backwards"));
  task.options.until.emplace(lsn(300));
  task.apply(start(lsn(255)) + one(4, lsn(256)) + one(5, lsn(301)) + kEnd);
  CHECK(task.applied() == "1 2 3 4");
}

TEST_CASE("a stream whose positions have no order must pass through the task's position") {
  Task task;
  const std::string first = start("token/q") + one(1, "token/x") + one(2, "token/b");
  task.apply(first + kEnd);
  task.apply(first + one(3, "token/a") + kEnd);
  task.apply(start("token/a", "") + commit("token/a") + one(4, "token/m") + kEnd);
  CHECK(task.applied() == "1 2 3 4");

  const std::string later = one(6, "token/z") + kEnd;
  CHECK_THROWS_WITH(task.apply(start("token/k", "") + later), Contains("changes may be missing"));
  CHECK_THROWS_WITH(task.apply(start("token/k") + later), Contains("does not pass through"));
  CHECK_THROWS_WITH(task.apply(start("token/m") + one(5, "token/m") + kEnd), Contains("does not advance"));
  CHECK_THROWS_AS(Until("token/z"), sys::UsageError);
  CHECK(task.applied() == "1 2 3 4");
  CHECK(task.position() == "token/m");
}

const std::string kHere = "v1/server=1/at=b.1:100";
const std::string kLater = "v1/server=1/at=b.1:200";

// The first two steps of a copy, at one place in the log.
const std::string kTwoSteps =
    snapshot(kHere) + one(1, kHere + "/copying=1:t>1", "read") + one(2, kHere + "/copying=2:t>2", "read");

TEST_CASE("a copy resumes from the progress in its position") {
  Task task;
  CHECK(task.apply(kTwoSteps + kEnd).is_copying);
  CHECK_THROWS_WITH(task.apply(kTwoSteps + rows(3, 3, "read")), Contains("cut short"));
  CHECK(task.position() == kHere + "/copying=2:t>2");

  const std::string rest = one(3, kLater + "/copying=2:t>2") + one(4, kLater + "/copied=3", "read") + kEnd;
  CHECK(!task.apply(start(task.position()) + rest).is_copying);
  task.apply(kTwoSteps + rest);
  task.apply(start(kLater) + one(5, "v1/server=1/at=b.1:300") + kEnd);
  CHECK(task.applied() == "1 2 3 4 5");
}

TEST_CASE("a stream that would lose or repeat a part of a copy is refused") {
  Task task;
  CHECK_THROWS_WITH(task.apply(start(kHere + "/copying=1:t>1") + kEnd), Contains("middle of a copy"));
  task.apply(kTwoSteps + kEnd);
  const std::pair<std::string, const char*> cases[] = {
      {start(kHere + "/copying=3:t>3"), "changes are missing"},
      {start(kHere + "/copying=1:t>1") + one(9, kHere + "/copying=2:t>9", "read"), "diverges"},
      {start(kHere + "/copying=1:t>1") + one(9, kHere + "/copying=3:t>9", "read"),
       "not where the task's copy"},
      {start(kHere + "/copying=1:t>1") + one(9, kLater + "/copying=1:t>1"), "not where the task's copy"},
      {start(kHere) + one(9, kLater), "not where the task's copy"},
      {start(task.position()) + one(9, kLater), "copy goes backwards"},
      {start(task.position()) + one(9, kLater + "/copying=1:t>1"), "copy goes backwards"},
      {start(task.position()) + one(9, task.position(), "read"), "does not advance"},
      {start(task.position()) + one(9, kHere + "/copying=x"), "damaged at 'copying=x'"},
      {start(task.position()) + one(9, kHere + "/copying=3:a b"), "damaged at"},
      {start(task.position()) + one(9, kHere + "/copying=3:" + std::string(8000, 'k')), "the limit is"},
  };
  for (const auto& [text, message] : cases) CHECK_THROWS_WITH(task.apply(text + kEnd), Contains(message));
  CHECK(task.applied() == "1 2");
}

TEST_CASE("--until waits for a copy to be complete, unless it names a step") {
  const auto applied_until = [](const std::string& bound, const std::string& last_step) {
    Task task;
    task.options.until.emplace(bound);
    task.apply(kTwoSteps + one(3, kHere + last_step, "read") + one(4, kLater + last_step) + kEnd);
    return task.applied();
  };
  CHECK(applied_until(kHere, "/copied=3") == "1 2 3");
  CHECK(applied_until(kHere + "/copying=2:t>2", "/copied=3") == "1 2");
  CHECK_THROWS_WITH(applied_until(kHere, "/copying=3"), Contains("not complete at --until"));
}

}  // namespace
}  // namespace millrace::sink
