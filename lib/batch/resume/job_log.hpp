#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "batch/command/template.hpp"
#include "batch/job.hpp"
#include "sys/io/fd.hpp"

// The job log, in GNU parallel's format: a header, then a line of nine columns for each finished job. The
// header stands for the format's version.
namespace millrace::batch {

// A hash of a job's template and arguments.
struct JobDigest {
  std::uint64_t high = 0;
  std::uint64_t low = 0;

  // Of the Command column.
  static JobDigest of(std::string_view logged_command);
  auto operator<=>(const JobDigest&) const = default;
};

// The Command column. Where the command alone would not tell which job it is, a comment does.
std::string logged_command(const CommandTemplate& command, const Job& job, unsigned slot);

// The same for a job whose rows are resumed one by one. A comment lists them, each with its Seq among the
// rows and its identity.
std::string logged_command_with_rows(const CommandTemplate& command, const Job& job, unsigned slot);

struct ByteCounts {
  std::uint64_t sent = 0;      // To its stdin.
  std::uint64_t received = 0;  // From its stdout.
};

std::string log_line(std::uint64_t seq, const Outcome& outcome, ByteCounts byte_counts,
                     std::string_view command);

// What earlier runs have logged.
struct LoggedJobs {
  struct Line {
    std::uint64_t seq = 0;
    bool failed = false;
  };

  // A job, or one row of a job.
  struct Entry {
    JobDigest digest;
    std::uint64_t seq = 0;
    std::size_t line = 0;
  };

  std::vector<Line> lines;  // In the log's order, and then the held jobs.
  std::vector<Entry> jobs;
  std::vector<Entry> rows;
  std::size_t lines_with_rows = 0;
  std::map<std::size_t, std::uint64_t> held;  // The journal's record, by line.

  std::uint64_t job_count = 0;
  std::uint64_t printed = 0;     // The bytes of their stdout.
  std::uint64_t whole_size = 0;  // Without a last line that a crash has torn.

  // A file that does not exist has none. `observe` sees the text of each entry.
  static LoggedJobs read(const std::string& path, const std::function<void(std::string_view)>& observe = {});

  // Adds a job that has finished and is not in the log yet. False if it is to run again.
  bool add_held(std::string_view log_line, std::uint64_t record, bool even_if_failed);
};

class JobLog {
 public:
  // Locks the file, or throws if another run has, and changes nothing yet. "-" is standard output.
  explicit JobLog(std::string path);

  const std::string& path() const { return path_; }

  // False for a log that goes to a pipe, a device or our own output.
  bool can_resume() const { return can_resume_; }

  // A log that is also our stdout or stderr is the shell's to empty.
  void clear();

  // Drops all but the first `kept` bytes. 0 is for a new log, which gets its header.
  void begin(std::uint64_t kept);
  void append(std::string_view line);
  std::uint64_t size() const { return sys::file_size(file_.get(), path_); }
  void sync() const;
  void close();

 private:
  std::string path_;
  sys::UniqueFd file_;
  bool is_regular_ = false;
  bool can_resume_ = false;
};

}  // namespace millrace::batch
