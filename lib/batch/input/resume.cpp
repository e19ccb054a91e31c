#include "batch/input/resume.hpp"

#include "batch/input/jobs.hpp"

namespace millrace::batch {

class Resume::Remaining final : public JobList {
 public:
  explicit Remaining(Resume& resume) : resume_(resume) {}
  std::optional<Job> next() override { return resume_.next_remaining(); }

 private:
  Resume& resume_;
};

Resume::Resume(std::unique_ptr<JobList> list, History history, const Identify& identify,
               bool retries_failures, const Group& group)
    : history_(std::move(history)), retries_failures_(retries_failures), passed_(history_.lines.size()) {
  if (!group) {
    history_.jobs.insert(history_.jobs.end(), history_.rows.begin(), history_.rows.end());
    history_.rows = {};
    matched_ = match_with_log(std::move(list), std::move(history_.jobs), identify);
    return;
  }
  // An entry that does not name its rows, as GNU parallel and version 0.1 write them, stands for the rows of
  // the group that gives the same command.
  if (history_.lines_with_rows < history_.lines.size())
    list = ungrouped(match_with_log(group(std::move(list)), std::move(history_.jobs), identify));
  matched_ = match_with_log(std::move(list), std::move(history_.rows), identify);
  regrouped_ = group(std::make_unique<Remaining>(*this));
}

std::optional<Job> Resume::next() {
  if (!regrouped_) return next_remaining();
  std::optional<Job> job = regrouped_->next();
  if (!job || job->held != 0) return job;
  while (taken_seqs_.erase(++seq_) > 0) continue;
  job->seq = job->logged_seq = seq_;
  return job;
}

std::optional<Job> Resume::next_remaining() {
  while (std::optional<Job> job = matched_->next()) {
    if (!job->log_line) return job;
    const History::Line& line = history_.lines[*job->log_line];
    if (line.failed && retries_failures_) return job;
    if (passed_[*job->log_line]) continue;  // Another row of the same job.
    passed_[*job->log_line] = true;
    if (line.failed) ++skipped_failures_;
    if (regrouped_ && line.seq > seq_) taken_seqs_.insert(line.seq);
    if (const auto held = history_.held.find(*job->log_line); held != history_.held.end()) {
      job->held = held->second;
      return job;
    }
  }
  return std::nullopt;
}

}  // namespace millrace::batch
