#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "batch/command/template.hpp"
#include "batch/job.hpp"
#include "sys/fd.hpp"

// The job log, in GNU parallel's format: a header, then a line of nine columns for each finished job. The
// header stands for the format's version.
namespace millrace::batch {

// A hash of a job's template and arguments.
struct Identity {
  std::uint64_t high = 0;
  std::uint64_t low = 0;

  // Of the Command column.
  static Identity of(std::string_view logged_command);
  auto operator<=>(const Identity&) const = default;
};

// The Command column. Where the command alone would not tell which job it is, a comment does.
std::string logged_command(const Template& command, const Job& job, unsigned slot);

struct Traffic {
  std::uint64_t sent = 0;      // To its stdin.
  std::uint64_t received = 0;  // From its stdout.
};

std::string log_line(std::uint64_t seq, const Outcome& outcome, Traffic traffic, std::string_view command);

// What earlier runs have logged.
struct History {
  struct Entry {
    Identity identity;
    std::uint64_t seq = 0;
    bool failed = false;
  };

  std::vector<Entry> entries;  // In the log's order.
  bool had_output = false;
  std::uint64_t whole_size = 0;  // Without a last line that a crash has torn.

  // A file that does not exist has none.
  static History read(const std::string& path);
};

class JobLog {
 public:
  // Locks the file, or throws if another run has, and changes nothing yet. "-" is standard output.
  explicit JobLog(std::string path);

  // Drops all but the first `kept` bytes, and writes the header if none are left.
  void begin(std::uint64_t kept);
  void append(std::string_view line);
  void close();

 private:
  std::string path_;
  sys::UniqueFd file_;
  bool is_regular_ = false;
};

}  // namespace millrace::batch
