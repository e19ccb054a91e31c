#include "batch/resume/resumed_job_list.hpp"

#include "batch/input/jobs.hpp"

namespace millrace::batch {

class ResumedJobList::Remaining final : public JobList {
 public:
  explicit Remaining(ResumedJobList& resume) : resume_(resume) {}
  std::optional<Job> next() override { return resume_.next_remaining(); }

 private:
  ResumedJobList& resume_;
};

ResumedJobList::ResumedJobList(std::unique_ptr<JobList> list, LoggedJobs logged_jobs,
                               const DigestFunction& digest_of, bool retries_failures, const Group& group)
    : logged_jobs_(std::move(logged_jobs)),
      retries_failures_(retries_failures),
      passed_(logged_jobs_.lines.size()) {
  if (!group) {
    logged_jobs_.jobs.insert(logged_jobs_.jobs.end(), logged_jobs_.rows.begin(), logged_jobs_.rows.end());
    logged_jobs_.rows = {};
    matched_ = match_with_log(std::move(list), std::move(logged_jobs_.jobs), digest_of);
    return;
  }
  // GNU parallel and version 0.1 do not list a job's rows in the log. Such an entry covers the group of rows
  // that gives the same command.
  if (logged_jobs_.lines_with_rows < logged_jobs_.lines.size())
    list = ungrouped(match_with_log(group(std::move(list)), std::move(logged_jobs_.jobs), digest_of));
  matched_ = match_with_log(std::move(list), std::move(logged_jobs_.rows), digest_of);
  regrouped_ = group(std::make_unique<Remaining>(*this));
}

std::optional<Job> ResumedJobList::next() {
  if (!regrouped_) return next_remaining();
  std::optional<Job> job = regrouped_->next();
  if (!job || job->held != 0) return job;
  while (taken_seqs_.erase(++seq_) > 0) continue;
  job->seq = job->logged_seq = seq_;
  return job;
}

std::optional<Job> ResumedJobList::next_remaining() {
  while (std::optional<Job> job = matched_->next()) {
    if (!job->log_line) return job;
    const LoggedJobs::Line& line = logged_jobs_.lines[*job->log_line];
    if (line.failed && retries_failures_) return job;
    if (passed_[*job->log_line]) continue;  // Another row of the same job.
    passed_[*job->log_line] = true;
    if (line.failed) ++skipped_failures_;
    if (regrouped_ && line.seq > seq_) taken_seqs_.insert(line.seq);
    if (const auto held = logged_jobs_.held.find(*job->log_line); held != logged_jobs_.held.end()) {
      job->held = held->second;
      return job;
    }
  }
  return std::nullopt;
}

}  // namespace millrace::batch
