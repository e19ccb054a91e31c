#include "mapreduce/planning/task_plan.hpp"

#include <algorithm>

#include "mapreduce/coordinator/interrupts.hpp"
#include "mapreduce/text/split_points.hpp"
#include "sys/error.hpp"

namespace millrace::mapreduce {
namespace {

constexpr std::uint64_t kMegabyte = 1 << 20;

std::uint64_t divide_up(std::uint64_t amount, std::uint64_t by) { return amount / by + (amount % by != 0); }

// Splits must not depend on the number of workers if they can affect the result: a command sees its split,
// and the ranges of a sorted directory follow from the splits. Otherwise each worker gets an equal number of
// large splits, which aggregate better and leave fewer runs to merge.
std::uint64_t default_split_size(const JobRequest& request, bool by_range, std::uint64_t total) {
  if (request.job.maps_with_users_code() || (by_range && !request.to_stdout())) {
    return std::clamp(divide_up(total, 32), kMegabyte, 64 * kMegabyte);
  }
  const WorkerOptions& worker_options = request.worker_options;
  const bool all_start_at_once = worker_options.socket.empty() && worker_options.launchers.empty();
  const std::uint64_t workers =
      all_start_at_once ? worker_options.count : std::max(4 * worker_options.count, 32U);
  const bool aggregates =
      request.job.reducer == ReducerKind::aggregate || request.job.reducer == ReducerKind::index;
  const std::uint64_t largest = (aggregates ? 192 : 24) * kMegabyte;
  const std::uint64_t rounds = std::max<std::uint64_t>(1, divide_up(total, workers * largest));
  return std::max(divide_up(total, workers * rounds), kMegabyte);
}

std::uint32_t default_partitions(const JobRequest& request, bool by_range, std::uint64_t total) {
  const bool unseen = by_range && request.to_stdout();
  const std::uint64_t wanted = divide_up(total, (unseen ? 8 : 32) * kMegabyte);
  return static_cast<std::uint32_t>(std::clamp<std::uint64_t>(wanted, unseen ? 1 : 8, 256));
}

void add_splits(const InputFile& input, std::uint32_t index, const Job& job, std::uint64_t size,
                std::vector<InputSplit>& splits) {
  const bool whole = size == 0 || input.size <= size || input.compressed || job.mapper == MapperKind::plugin;
  if (splits.size() + (whole ? 1 : input.size / size) > kMaxMaps) {
    sys::fail("the job would have more than {} maps: raise --split, or join small files", kMaxMaps);
  }
  std::uint64_t begin = 0;
  if (!whole) {
    // Use equal parts, so that the last is not tiny.
    size = divide_up(input.size, divide_up(input.size, size));
    for (const std::uint64_t cut : find_split_points(input, job.format, size, interrupts())) {
      splits.push_back({index, std::exchange(begin, cut), cut});
    }
  }
  splits.push_back({index, begin, input.size});
}

}  // namespace

std::uint64_t expected_bytes(const std::vector<InputFile>& inputs) {
  std::uint64_t total = 0;
  for (const InputFile& input : inputs) total += input.size * (input.compressed ? 4 : 1);
  return total;
}

TaskPlan make_plan(const JobRequest& request, const std::vector<InputFile>& inputs, std::string identity) {
  const Job& job = request.job;
  const std::uint64_t total = expected_bytes(inputs);
  const bool sorts = job.mapper == MapperKind::lines && job.reducer == ReducerKind::identity;
  const bool prints_in_order = request.to_stdout() && job.reducer != ReducerKind::command;
  TaskPlan plan{std::move(identity), {}, 0, job.reducer != ReducerKind::none && (sorts || prints_in_order)};
  if (job.reducer != ReducerKind::none) {
    plan.reduces = request.partitions.value_or(default_partitions(request, plan.by_range, total));
  }
  const std::uint64_t size = request.split_size.value_or(default_split_size(request, plan.by_range, total));
  for (std::uint32_t index = 0; index < inputs.size(); ++index)
    add_splits(inputs[index], index, job, size, plan.splits);
  return plan;
}

bool fits(const TaskPlan& plan, const Job& job, const std::vector<InputFile>& inputs) {
  std::size_t input = 0;
  std::uint64_t reached = 0;
  for (const InputSplit& split : plan.splits) {
    if (input == inputs.size() || split.input != input) return false;
    if (split.begin != reached || split.end < split.begin) return false;
    const bool is_last = split.end == inputs[input].size;
    reached = is_last ? 0 : split.end;
    if (is_last) ++input;
  }
  return input == inputs.size() && (plan.reduces == 0) == (job.reducer == ReducerKind::none);
}

std::vector<std::string> choose_bounds(std::vector<KeySample> samples, std::uint32_t partitions) {
  std::sort(samples.begin(), samples.end(),
            [](const KeySample& a, const KeySample& b) { return a.key < b.key; });
  std::uint64_t total = 0;
  for (const KeySample& sample : samples) total += sample.weight;
  std::vector<std::string> bounds;
  std::uint64_t passed = 0;
  for (const KeySample& sample : samples) {
    while (bounds.size() + 1 < partitions && passed * partitions >= total * (bounds.size() + 1)) {
      bounds.push_back(sample.key);
    }
    passed += sample.weight;
  }
  bounds.resize(partitions - 1, samples.empty() ? "" : samples.back().key);
  return bounds;
}

KeyRange range_of_partition(std::uint32_t partition, const std::vector<std::string>& bounds) {
  if (bounds.empty()) return {partition};
  KeyRange range;
  if (partition > 0) range.from = bounds[partition - 1];
  if (partition < bounds.size()) range.before = bounds[partition];
  return range;
}

}  // namespace millrace::mapreduce
