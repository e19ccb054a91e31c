#pragma once

#include <memory>
#include <optional>

#include "batch/input/resume.hpp"
#include "batch/output/outputs.hpp"
#include "batch/output/results.hpp"
#include "batch/settings.hpp"

namespace millrace::batch {

// Which jobs there are to run, with the log that tells and will be told. It changes no file until all that
// can be checked beforehand has been.
class Plan {
 public:
  Plan(const Settings& settings, unsigned slots, const Flag& stop);

  JobList& jobs() { return resume_ ? *resume_ : *all_jobs_; }
  const Template& command() const { return *command_; }
  const ResultFiles* results() const { return results_ ? &*results_ : nullptr; }
  Outputs& outputs() { return *outputs_; }
  std::uint64_t skipped_failures() const { return resume_ ? resume_->skipped_failures() : 0; }

  // The Command column of a job's entry in the log.
  std::string logged_command(const Job& job, unsigned slot) const;

 private:
  std::vector<std::string> open_rows(const Settings& settings, unsigned slots, const Flag& stop);
  void open_blocks(const Settings& settings, const Flag& stop);
  std::unique_ptr<JobList> group(std::unique_ptr<JobList> rows, Grouping grouping, unsigned slots) const;
  void select_jobs(const Settings& settings, unsigned slots);

  std::optional<Template> command_;
  std::unique_ptr<JobList> all_jobs_;
  std::optional<Resume> resume_;
  std::optional<ResultFiles> results_;
  std::optional<Outputs> outputs_;
  bool resumes_by_row_ = false;
};

}  // namespace millrace::batch
