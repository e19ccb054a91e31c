#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <vector>

#include "batch/job.hpp"
#include "batch/output/job_log.hpp"

namespace millrace::batch {

// A list without the jobs that a log shows as done.
//
// An entry belongs to one occurrence of a job: to the one that still stands at the entry's Seq, or else to
// the first that has no entry. A retry is logged under the Seq of the entry that it replaces, so identity
// and Seq name an occurrence for good, however the list is edited.
class Resume final : public JobList {
 public:
  using Identify = std::function<Identity(const Job&)>;

  Resume(JobList& list, std::vector<History::Entry> entries, Identify identify, bool retries_failures);

  std::optional<Job> next() override;

  // The jobs passed over so far whose last entry is a failure.
  std::uint64_t skipped_failures() const { return skipped_failures_; }

 private:
  struct Identified {
    Job job;
    Identity identity;
  };

  const Identified* look_ahead(std::uint64_t distance);
  const History::Entry* claim(const Identified& current);

  JobList& list_;
  std::vector<History::Entry> entries_;  // By identity and Seq, and only the last of each.
  std::vector<bool> claimed_;
  std::vector<std::size_t> passed_;  // At an identity's first entry: how many of its entries are spoken for.
  Identify identify_;
  bool retries_failures_;
  std::deque<Identified> ahead_;
  bool ended_ = false;
  std::atomic<std::uint64_t> skipped_failures_ = 0;
};

}  // namespace millrace::batch
