#include "batch/prepared_run.hpp"

#include <unistd.h>

#include "sys/error.hpp"

namespace millrace::batch {
namespace {

// Whether --resume may regroup the rows. Under -N, or with {1} and {2}, a job's rows belong together, and
// regrouping them would give different jobs.
bool are_rows_independent(const Settings& settings, const CommandTemplate& command, Arguments column_names) {
  if (!settings.grouping.joins_rows() || (settings.command.repeats_words && !settings.grouping.fill))
    return false;
  const PlaceholderText pattern = PlaceholderText::parse(command.text(), column_names);
  for (std::size_t n = 0; n < pattern.placeholders.size(); ++n) {
    if (pattern.placeholders[n].position != 0 && !pattern.literals[n].ends_with('$')) return false;
  }
  return true;
}

// Checks the first jobs for arguments that would run as code. The remedy is a different template, which makes
// every job new to --resume, so it is best to refuse before any job has run. The limit keeps a huge list from
// delaying its first job.
void require_data_of_first(JobList& jobs, const CommandTemplate& command) {
  constexpr std::uint64_t kMostJobs = 100'000;
  for (std::optional<Job> job; (job = jobs.next()) && job->seq <= kMostJobs;) {
    if (job->defect.empty()) command.require_data(*job);
  }
}

// When a run resumes, the log may show that a job which would be refused is already done.
bool goes_on_from_log(const Settings& settings) {
  return settings.resuming != Settings::Resuming::no && ::access(settings.log.c_str(), F_OK) == 0;
}

}  // namespace

PreparedRun::PreparedRun(const Settings& settings, unsigned slots, const WaitableFlag& stop) {
  std::vector<std::string> column_names;
  if (settings.pipe) {
    open_blocks(settings, stop);
  } else {
    column_names = open_rows(settings, slots, stop);
  }
  if (!settings.results.empty() && !settings.dry_run)
    results_.emplace(settings.results, std::move(column_names));
  recorder_.emplace(settings, stop);
  if (!settings.pipe) select_jobs(settings, slots);
}

std::vector<std::string> PreparedRun::open_rows(const Settings& settings, unsigned slots,
                                                const WaitableFlag& stop) {
  const off_t start = settings.invocation.reads_stdin ? ::lseek(STDIN_FILENO, 0, SEEK_CUR) : -1;
  InputTable table = open_table(settings.input, stop);
  command_.emplace(settings.command, table.column_names);
  if (command_->may_refuse() && can_be_read_twice(settings.input) && !goes_on_from_log(settings)) {
    require_data_of_first(*group(jobs_of_rows(std::move(table.rows)), settings.grouping, slots), *command_);
    if (start >= 0 && ::lseek(STDIN_FILENO, start, SEEK_SET) < 0) sys::fail_errno("rewind standard input");
    table = open_table(settings.input, stop);
  }
  resumes_by_row_ = are_rows_independent(settings, *command_, table.column_names);
  all_jobs_ = jobs_of_rows(std::move(table.rows));
  return std::move(table.column_names);
}

void PreparedRun::open_blocks(const Settings& settings, const WaitableFlag& stop) {
  command_.emplace(settings.command);
  std::vector<std::unique_ptr<sys::Source>> inputs;
  for (const InputSource& source : settings.input.sources) inputs.push_back(open_input(source.path, stop));
  BlockOptions block_options{.records = settings.grouping.rows,
                             .delimiter = settings.input.format.delimiter,
                             .header = settings.input.format.header};
  if (settings.block_size) block_options.bytes = *settings.block_size;
  all_jobs_ = jobs_of_blocks(std::move(inputs), std::move(block_options));
}

std::unique_ptr<JobList> PreparedRun::group(std::unique_ptr<JobList> rows, RowGrouping grouping,
                                            unsigned slots) const {
  return grouped(std::move(rows), grouping, slots, [this](const std::vector<std::string>& values) {
    return command_->expand(values, 1, 1).size();
  });
}

// Groups the rows, and leaves out what the log shows as done.
void PreparedRun::select_jobs(const Settings& settings, unsigned slots) {
  const ResumedJobList::Group regroup = [this, grouping = settings.grouping,
                                         slots](std::unique_ptr<JobList> rows) {
    return group(std::move(rows), grouping, slots);
  };
  const bool resumes = settings.resuming != Settings::Resuming::no;
  if (!resumes || !resumes_by_row_) all_jobs_ = regroup(std::move(all_jobs_));
  if (!resumes) return;
  const auto digest_of = [this](const Job& job) {
    return JobDigest::of(batch::logged_command(*command_, job, 1));
  };
  resume_.emplace(std::move(all_jobs_), recorder_->take_logged_jobs(), digest_of,
                  settings.resuming == Settings::Resuming::failed_too, resumes_by_row_ ? regroup : nullptr);
}

std::string PreparedRun::logged_command(const Job& job, unsigned slot) const {
  return resumes_by_row_ ? logged_command_with_rows(*command_, job, slot)
                         : batch::logged_command(*command_, job, slot);
}

}  // namespace millrace::batch
