#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "sys/units.hpp"

namespace millrace::batch {

// The kernel's limit for one argument of a program, which a command is to its shell.
inline constexpr std::size_t kLongestCommand = 128 * 1024 - 1;

struct Job {
  std::uint64_t seq = 0;         // Its place in the list, from 1.
  std::uint64_t logged_seq = 0;  // The same, unless it retries an entry made before the list was edited.
  std::vector<std::string> arguments{};
  std::string block{};   // Its standard input, under --pipe.
  std::string defect{};  // Why it cannot be run, if so.

  void fields(auto& each) { each(seq, logged_seq, arguments, block, defect); }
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

  bool succeeded() const { return exit_code == 0 && signal == 0; }
  int shell_status() const { return signal != 0 ? 128 + signal : exit_code; }
  void fields(auto& each) { each(exit_code, signal, started, runtime, host); }
};

enum class Stream { out, err };

}  // namespace millrace::batch
