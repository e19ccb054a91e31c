#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "sys/text/units.hpp"

namespace millrace::batch {

// The kernel's limit for one argument of a program, which a command is to its shell.
inline constexpr std::size_t kLongestCommand = 128 * 1024 - 1;

struct Job {
  // One of the rows that -n, -N or -X have put together.
  struct Member {
    std::uint64_t logged_seq = 0;  // As for a job, among the rows.
    std::size_t arguments = 0;     // How many of the job's are this row's.

    void fields(auto& each) { each(logged_seq, arguments); }
  };

  std::uint64_t seq = 0;         // Its place in the list, from 1.
  std::uint64_t logged_seq = 0;  // The same, unless it retries an entry made before the list was edited.
  std::vector<std::string> arguments{};
  std::string block{};   // Its standard input, under --pipe.
  std::string defect{};  // Why it cannot be run, if so.
  std::vector<Member> members{};

  std::optional<std::size_t> log_line{};  // Its last entry, as an index of History::lines.
  std::uint64_t held = 0;                 // If an earlier run has finished it, the journal's record of that.

  void fields(auto& each) { each(seq, logged_seq, arguments, block, defect, members, log_line, held); }
};

class JobList {
 public:
  virtual ~JobList() = default;

  // Waits for the next job. Nothing at the end.
  virtual std::optional<Job> next() = 0;
};

// One try of a job.
struct Outcome {
  int exit_code = 0;  // -1 if we ended it.
  int signal = 0;
  sys::Duration started{};  // Since 1970.
  sys::Duration runtime{};
  std::string host = ":";
  bool lost =
      false;  // It lost its supervisor, agent or lease again and again, so it has no status of its own.

  bool succeeded() const { return exit_code == 0 && signal == 0; }
  int shell_status() const { return signal != 0 ? 128 + signal : exit_code; }
  void fields(auto& each) { each(exit_code, signal, started, runtime, host, lost); }
};

enum class Stream { out, err };

}  // namespace millrace::batch
