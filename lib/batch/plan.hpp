#pragma once

#include <memory>
#include <optional>

#include "batch/input/resume.hpp"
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
  JobLog* log() { return log_ ? &*log_ : nullptr; }
  std::uint64_t skipped_failures() const { return resume_ ? resume_->skipped_failures() : 0; }

 private:
  std::vector<std::string> open_rows(const Settings& settings, unsigned slots, const Flag& stop);
  void open_blocks(const Settings& settings, const Flag& stop);
  void open_log(const Settings& settings);

  std::optional<Template> command_;
  std::unique_ptr<JobList> all_jobs_;
  std::optional<Resume> resume_;
  std::optional<ResultFiles> results_;
  std::optional<JobLog> log_;
};

}  // namespace millrace::batch
