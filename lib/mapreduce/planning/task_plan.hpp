#pragma once

#include "mapreduce/planning/job_request.hpp"
#include "mapreduce/shuffle/sorted_run.hpp"

namespace millrace::mapreduce {

inline constexpr std::uint32_t kMaxMaps = 1'000'000;
inline constexpr std::uint32_t kMaxPartitions = 10'000;

// How a job is divided into map and reduce tasks. It is stored in the journal, so a resumed job keeps its
// tasks even if -j has changed.
struct TaskPlan {
  static constexpr std::uint8_t kType = 1;
  std::string identity;
  std::vector<InputSplit> splits;
  std::uint32_t reduces = 0;
  bool by_range = false;  // Partitions are ranges of keys, so their concatenation is sorted.
  void fields(auto& each) { each(identity, splits, reduces, by_range); }
};

// A guess at the size of the inputs once decompressed.
std::uint64_t expected_bytes(const std::vector<InputFile>& inputs);

TaskPlan make_plan(const JobRequest& request, const std::vector<InputFile>& inputs, std::string identity);

// Whether a plan from a journal reads each input once and in order, and has reduces exactly if the job does.
bool fits(const TaskPlan& plan, const Job& job, const std::vector<InputFile>& inputs);

// Chooses the first key of each range but the first, so that all ranges get about the same amount of data.
std::vector<std::string> choose_bounds(std::vector<KeySample> samples, std::uint32_t partitions);

// `bounds` is empty for hashed partitions.
KeyRange range_of_partition(std::uint32_t partition, const std::vector<std::string>& bounds);

}  // namespace millrace::mapreduce
