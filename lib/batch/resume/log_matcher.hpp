#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "batch/job.hpp"
#include "batch/resume/job_log.hpp"

namespace millrace::batch {

using DigestFunction = std::function<JobDigest(const Job&)>;

// The same list, in which each job that has an entry gets that entry's `log_line` and `logged_seq`.
//
// An entry belongs to one occurrence of a job: to the one that still stands at the entry's Seq, or else to
// the first that has no entry. A retry is logged under the Seq of the entry that it replaces, so identity
// and Seq name an occurrence for good, however the list is edited.
std::unique_ptr<JobList> match_with_log(std::unique_ptr<JobList> list, std::vector<LoggedJobs::Entry> entries,
                                        DigestFunction digest_of);

}  // namespace millrace::batch
