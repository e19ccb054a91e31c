#include "batch/plan.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sys/error.hpp"

namespace millrace::batch {
namespace {

// As after the shell's >, and unlike after >>.
bool stdout_was_erased() {
  struct stat status{};
  return ::fstat(STDOUT_FILENO, &status) == 0 && S_ISREG(status.st_mode) && status.st_size == 0 &&
         (::fcntl(STDOUT_FILENO, F_GETFL) & O_APPEND) == 0;
}

// The log would replace the list, and its entries would then be read as jobs.
void refuse_if_log_is_input(const Settings& settings) {
  struct stat log{};
  if (settings.log == "-" || ::stat(settings.log.c_str(), &log) != 0 || !S_ISREG(log.st_mode)) return;
  for (const InputSource& source : settings.input.sources) {
    struct stat input{};
    if ((source.path == "-" ? ::fstat(STDIN_FILENO, &input) : ::stat(source.path.c_str(), &input)) != 0)
      continue;
    if (input.st_dev == log.st_dev && input.st_ino == log.st_ino)
      sys::fail("{} is the input, and cannot be the job log too", settings.log);
  }
}

void refuse_if_output_is_lost(const Settings& settings, const History& history) {
  const bool had_output = settings.json ? !history.entries.empty() : history.had_output;
  if (!had_output || !settings.results.empty() || settings.dry_run || !stdout_was_erased()) return;
  sys::fail(
      "the jobs in {} have printed output, but standard output is an empty file, as if > had just erased it: "
      "remove the log to run them again, and resume with >> or keep output with --results",
      settings.log);
}

}  // namespace

Plan::Plan(const Settings& settings, unsigned slots, const Flag& stop) {
  std::vector<std::string> column_names;
  if (settings.pipe) {
    open_blocks(settings, stop);
  } else {
    column_names = open_rows(settings, slots, stop);
  }
  if (!settings.results.empty() && !settings.dry_run)
    results_.emplace(settings.results, std::move(column_names));
  if (!settings.log.empty()) open_log(settings);
}

std::vector<std::string> Plan::open_rows(const Settings& settings, unsigned slots, const Flag& stop) {
  Table table = open_table(settings.input, stop);
  command_.emplace(settings.command, table.column_names);
  const auto measure = [this](const std::vector<std::string>& values) {
    return command_->expand(values, 1, 1).size();
  };
  all_jobs_ = jobs_of_rows(std::move(table.rows), settings.grouping, slots, measure);
  return std::move(table.column_names);
}

void Plan::open_blocks(const Settings& settings, const Flag& stop) {
  command_.emplace(settings.command);
  std::vector<std::unique_ptr<sys::Source>> inputs;
  for (const InputSource& source : settings.input.sources) inputs.push_back(open_input(source.path, stop));
  Blocking blocking{.records = settings.grouping.rows,
                    .delimiter = settings.input.format.delimiter,
                    .header = settings.input.format.header};
  if (settings.block_size) blocking.bytes = *settings.block_size;
  all_jobs_ = jobs_of_blocks(std::move(inputs), std::move(blocking));
}

void Plan::open_log(const Settings& settings) {
  const bool resumes = settings.resuming != Settings::Resuming::no;
  refuse_if_log_is_input(settings);
  if (!settings.dry_run) log_.emplace(settings.log);
  History history = resumes || settings.appends_to_log ? History::read(settings.log) : History{};
  if (resumes) {
    refuse_if_output_is_lost(settings, history);
    const auto identify = [this](const Job& job) { return Identity::of(logged_command(*command_, job, 1)); };
    resume_.emplace(*all_jobs_, std::move(history.entries), identify,
                    settings.resuming == Settings::Resuming::failed_too);
  }
  if (log_) log_->begin(history.whole_size);
}

}  // namespace millrace::batch
