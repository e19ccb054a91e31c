#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "batch/resume/job_log.hpp"
#include "batch/resume/output_journal.hpp"

// The journal's records, and how they bring an output file and the job log to agree after a crash.
//
// Every piece of output is in the journal before it is written to the file, and stays there until its job is
// in the log. So whatever is left in the journal tells which bytes of the file belong to no logged job.
namespace millrace::batch {

// A finished job that waits for its turn under -k. The payload is its stdout and then its stderr.
struct HeldJobRecord {
  std::string log_line;
  std::uint64_t stdout_size = 0;

  void fields(auto& each) { each(log_line, stdout_size); }
};

// One write to the output file. The payload is its bytes.
struct WriteRecord {
  std::uint64_t attempt = 0;  // Numbers the tries of one run.
  std::string file;           // Relative to the log's directory, so that the two can be moved together.
  std::uint64_t offset = 0;   // The file's size just before. Another writer may still get in first.

  void fields(auto& each) { each(attempt, file, offset); }
};

// A try has ended, and is done once pieces of this size in all are in the file.
struct JobEndRecord {
  std::uint64_t attempt = 0;
  std::uint64_t size = 0;
  std::string log_line;

  void fields(auto& each) { each(attempt, size, log_line); }
};

// After a halt under -k, the held jobs are printed and logged although an earlier job is missing. Their
// records stay in the journal, behind this one, so that a resumed run can print them again in their place.
struct ProvisionalMarker {
  std::uint64_t log_size = 0;  // Before their entries.

  void fields(auto& each) { each(log_size); }
};

struct Extent {
  std::uint64_t offset = 0;
  std::uint64_t size = 0;

  bool operator==(const Extent&) const = default;
};

// Where a piece, or the start of one whose write was cut short, lies in a file. `window` is the file's
// content from `offset` on, and `is_end` says that no more follows.
std::optional<Extent> locate(std::string_view piece, std::string_view window, std::uint64_t offset,
                             bool is_end);

// Gives the path of the file that a Piece names.
using FindFile = std::function<std::string(const std::string&)>;

// Logs the jobs whose whole output is in the file, and takes out of it what other tries wrote. What other
// programs wrote stays. Afterwards the journal has only the held jobs that are not in the log.
//
// It may be killed at any moment and called again. `log` may be null.
void recover(OutputJournal& journal, JobLog* log, const FindFile& find_file);

// Takes the jobs that were printed provisionally out of the log, so that recover() takes them out of the file
// and holds them again. False if there are none, or if the log has been changed since.
bool withdraw_provisional(OutputJournal& journal, JobLog& log);

}  // namespace millrace::batch
