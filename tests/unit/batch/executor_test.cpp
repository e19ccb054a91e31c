#include "batch/executor.hpp"

#include <doctest/doctest.h>

#include <latch>
#include <memory>
#include <numeric>
#include <set>
#include <stdexcept>
#include <string>

using namespace millrace::batch;

namespace {

std::vector<int> numbers(std::size_t count) {
  std::vector<int> all(count);
  std::iota(all.begin(), all.end(), 0);
  return all;
}

std::string halve(int number) {
  if (number % 2 != 0) throw std::domain_error(std::to_string(number));
  return std::to_string(number / 2);
}

}  // namespace

TEST_CASE("each index has its input, and its result or error") {
  const auto results = Executor(4).map(numbers(1000), halve, OnError::collect);
  REQUIRE(results.items.size() == 1000);
  for (int n = 0; const auto& item : results.items) {
    CHECK(item.input == n);
    CHECK(item.result == (n % 2 == 0 ? std::optional(std::to_string(n / 2)) : std::nullopt));
    CHECK(static_cast<bool>(item.error) == (n++ % 2 != 0));
  }
  CHECK_THROWS_AS(results.rethrow(), std::domain_error);
}

TEST_CASE("the first exception stops the rest, and is kept") {
  const auto results = Executor(1).map(std::vector{4, 7, 2, 9}, halve);
  CHECK(results.items[0].result == "2");
  CHECK(results.first_error == results.items[1].error);
  CHECK_THROWS_WITH(results.rethrow(), "7");
  CHECK_FALSE(results.items[2].result);
  CHECK_FALSE(results.items[3].error);
}

TEST_CASE("inputs and results may be move-only, void or none") {
  std::vector<std::unique_ptr<int>> boxes;
  boxes.push_back(std::make_unique<int>(3));
  const auto doubled = [](const auto& box) { return std::make_unique<int>(*box * 2); };
  CHECK(**Executor(2).map(std::move(boxes), doubled).items[0].result == 6);
  CHECK(Executor(0).map(numbers(1), [](int) {}).items[0].result.has_value());
  CHECK(Executor(2).map(numbers(0), halve).items.empty());
}

TEST_CASE("a future is returned at once, and its threads work at the same time") {
  std::latch everyone(6);
  auto future = Executor(5).map_async(numbers(5), [&](int n) { return everyone.arrive_and_wait(), n + 1; });
  everyone.arrive_and_wait();
  CHECK(future.get().items[4].result == 5);
}

TEST_CASE("drain uses no more slots than it may, and passes on an exception of either side") {
  int taken = 0;
  std::set<unsigned> slots;
  const auto endless = [&](unsigned slot) { return slots.insert(slot), std::optional(++taken); };
  CHECK_THROWS_WITH(Executor(3).drain(endless, [](unsigned, int n) { halve(n == 501 ? n : 0); }), "501");
  CHECK(*slots.rbegin() < 3);
  const auto failing = [](unsigned) { return std::optional(halve(1)); };
  CHECK_THROWS_WITH(Executor(3).drain(failing, [](unsigned, const std::string&) {}), "1");
}
