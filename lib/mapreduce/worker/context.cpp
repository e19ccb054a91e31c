#include "mapreduce/worker/context.hpp"

#include "mapreduce/errors.hpp"

namespace millrace::mapreduce {

constexpr std::size_t kMostCounters = 10'000;

void Context::count(std::string_view group, std::string_view name, std::int64_t amount) {
  std::int64_t& counter = stats.counters[fmt::format("{},{}", group, name)];
  if (__builtin_add_overflow(counter, amount, &counter)) refuse("the counter {},{} overflows", group, name);
  if (stats.counters.size() > kMostCounters) refuse("a task has more than {} counters", kMostCounters);
}

}  // namespace millrace::mapreduce
