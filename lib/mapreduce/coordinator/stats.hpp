#pragma once

#include "mapreduce/coordinator/journal.hpp"
#include "mapreduce/scheduler.hpp"

namespace millrace::mapreduce {

// The figures that --stats prints about this run of the coordinator, as opposed to the tasks' figures in the
// journal. The arrays are indexed by Phase: `resumed` counts the tasks reused from earlier runs, and `took`
// is the phase's duration.
struct RunStats {
  Scheduler::Counters counters;
  std::uint64_t worker_restarts = 0;
  std::array<std::uint32_t, 2> resumed{};
  std::array<sys::Duration, 2> took{};
};

// The lines of --stats for a finished job.
std::vector<std::string> describe_stats(const JobState& state, const RunStats& run_stats);

}  // namespace millrace::mapreduce
