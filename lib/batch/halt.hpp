#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "batch/job.hpp"

// Decides when --halt ends a run early, and the run's exit status. It does no I/O.
namespace millrace::batch {

// The parsed value of --halt: how many failed or successful jobs end the run, and whether running jobs may
// finish (`soon`) or are killed (`now`).
struct HaltRule {
  enum class When { never, soon, now };
  // Which finished jobs count towards `count` or `percent`.
  enum class Counted { failures, successes, all };

  When when = When::never;
  Counted counts = Counted::failures;
  std::uint64_t count = 1;
  double percent = 0;  // A percentage of all jobs. Unless it is 0, it replaces `count`.

  // "soon,fail=3", "now,success=20%", "never", or the short forms 0, 1, 2, -1, -2 and "20%".
  static HaltRule parse(std::string_view text);
};

// Decides when --halt ends a run early, and the run's exit status, by counting finished and failed jobs
// against a HaltRule.
class HaltMonitor {
 public:
  // Only a rule with a percentage needs `total`.
  explicit HaltMonitor(HaltRule rule, std::uint64_t total = 0);

  // Counts a finished job. Returns true for the one job that halts the run.
  bool add(const Outcome& outcome);

  std::uint64_t done() const { return done_; }
  std::uint64_t failed() const { return failed_; }

  // `earlier_failures` are jobs that failed in an earlier run and were not tried again.
  int exit_status(std::uint64_t earlier_failures = 0) const;

 private:
  int status_by_failures(std::uint64_t failures) const;

  HaltRule rule_;
  std::uint64_t total_;
  std::uint64_t done_ = 0;
  std::uint64_t failed_ = 0;
  std::optional<int> halted_with_;
};

}  // namespace millrace::batch
