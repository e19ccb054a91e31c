#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <set>
#include <vector>

#include "batch/job.hpp"
#include "batch/resume/job_log.hpp"
#include "batch/resume/log_matcher.hpp"

namespace millrace::batch {

// A list without the jobs that a log shows as done. A finished job that the journal still holds stays in its
// place, as a Job with `held`.
class ResumedJobList final : public JobList {
 public:
  // Makes jobs of several rows from jobs of one.
  using Group = std::function<std::unique_ptr<JobList>(std::unique_ptr<JobList>)>;

  // With `group`, the jobs of `list` are single rows. Each is done or not by itself, and those that remain
  // are grouped anew, under the lowest numbers that no finished job has had.
  ResumedJobList(std::unique_ptr<JobList> list, LoggedJobs logged_jobs, const DigestFunction& digest_of,
                 bool retries_failures, const Group& group = {});

  std::optional<Job> next() override;

  // The jobs passed over so far whose last entry is a failure.
  std::uint64_t skipped_failures() const { return skipped_failures_; }

 private:
  class Remaining;

  std::optional<Job> next_remaining();

  LoggedJobs logged_jobs_;
  bool retries_failures_;
  std::unique_ptr<JobList> matched_;
  std::unique_ptr<JobList> regrouped_;
  std::vector<bool> passed_;            // By line of the history.
  std::set<std::uint64_t> taken_seqs_;  // Those above `seq_`.
  std::uint64_t seq_ = 0;
  std::atomic<std::uint64_t> skipped_failures_ = 0;
};

}  // namespace millrace::batch
