#pragma once

#include <memory>
#include <optional>

#include "batch/output/output_recorder.hpp"
#include "batch/output/results.hpp"
#include "batch/resume/resumed_job_list.hpp"
#include "batch/settings.hpp"

namespace millrace::batch {

// Everything that a run needs before its first job starts: the command template, the jobs that remain to be
// run, and the open output files and log. It makes every check that it can before it changes a file.
class PreparedRun {
 public:
  PreparedRun(const Settings& settings, unsigned slots, const WaitableFlag& stop);

  JobList& jobs() { return resume_ ? *resume_ : *all_jobs_; }
  const CommandTemplate& command() const { return *command_; }
  const ResultFiles* results() const { return results_ ? &*results_ : nullptr; }
  OutputRecorder& recorder() { return *recorder_; }
  std::uint64_t skipped_failures() const { return resume_ ? resume_->skipped_failures() : 0; }

  // The Command column of a job's entry in the log.
  std::string logged_command(const Job& job, unsigned slot) const;

 private:
  std::vector<std::string> open_rows(const Settings& settings, unsigned slots, const WaitableFlag& stop);
  void open_blocks(const Settings& settings, const WaitableFlag& stop);
  std::unique_ptr<JobList> group(std::unique_ptr<JobList> rows, RowGrouping grouping, unsigned slots) const;
  void select_jobs(const Settings& settings, unsigned slots);

  std::optional<CommandTemplate> command_;
  std::unique_ptr<JobList> all_jobs_;
  std::optional<ResumedJobList> resume_;
  std::optional<ResultFiles> results_;
  std::optional<OutputRecorder> recorder_;
  bool resumes_by_row_ = false;
};

}  // namespace millrace::batch
