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

// The job log has GNU parallel's format: a header, and then a line of nine columns for each finished job. The
// header also serves as the format's version.
namespace millrace::batch {

// A hash of a job's template and arguments, by which --resume matches jobs with log entries.
struct JobDigest {
  std::uint64_t high = 0;
  std::uint64_t low = 0;

  // Hashes the Command column of a log entry.
  static JobDigest of(std::string_view logged_command);
  auto operator<=>(const JobDigest&) const = default;
};

// Returns the Command column for a job. If the command alone would not identify the job, a shell comment is
// added that does.
std::string logged_command(const CommandTemplate& command, const Job& job, unsigned slot);

// The same for a job whose rows are resumed separately. The comment lists each row's number and digest.
std::string logged_command_with_rows(const CommandTemplate& command, const Job& job, unsigned slot);

// The sizes of a job's input and output, for the Send and Receive columns of the job log.
struct ByteCounts {
  std::uint64_t sent = 0;      // To its stdin.
  std::uint64_t received = 0;  // From its stdout.
};

std::string log_line(std::uint64_t seq, const Outcome& outcome, ByteCounts byte_counts,
                     std::string_view command);

// The jobs that earlier runs have finished, which --resume skips. They are those in the job log, and the held
// jobs: those whose output still waits in the OutputJournal because of -k.
struct LoggedJobs {
  // One line of the job log: the job's number in the Seq column, and whether the job failed.
  struct Line {
    std::uint64_t seq = 0;
    bool failed = false;
  };

  // The digest and number by which --resume recognises a finished job, or one input row of such a job.
  struct Entry {
    JobDigest digest;
    std::uint64_t seq = 0;
    // An index into `lines`.
    std::size_t line = 0;
  };

  std::vector<Line> lines;  // In the log's order, and then the held jobs.
  std::vector<Entry> jobs;
  // The input rows of the jobs that were made of several rows.
  std::vector<Entry> rows;
  std::size_t lines_with_rows = 0;
  std::map<std::size_t, std::uint64_t> held;  // By line: the id of a held job's journal record.

  std::uint64_t job_count = 0;
  std::uint64_t printed = 0;     // The total size of the logged jobs' stdout.
  std::uint64_t whole_size = 0;  // The log's size, without a last line that a crash has cut off.

  // A missing file counts as empty. `observe` is called with the text of each entry.
  static LoggedJobs read(const std::string& path, const std::function<void(std::string_view)>& observe = {});

  // Adds a job that finished but is not yet in the log. Returns false if the job must run again.
  bool add_held(std::string_view log_line, std::uint64_t record, bool even_if_failed);
};

// Writes the job log, and keeps other runs from using it meanwhile.
class JobLog {
 public:
  // Locks the file, or throws if another run has, and changes nothing yet. "-" is standard output.
  explicit JobLog(std::string path);

  const std::string& path() const { return path_; }

  // False for a log that goes to a pipe, a device or our own output.
  bool can_resume() const { return can_resume_; }

  // Empties the log, unless it is also our stdout or stderr, which only the shell may empty.
  void clear();

  // Truncates the log to `kept` bytes. With 0, it writes the header.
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
