#pragma once

#include <string>
#include <vector>

#include "batch/job.hpp"
#include "batch/run/runner.hpp"
#include "sys/io/spill_buffer.hpp"

// The summary that a terminal shows at the end of a run: which jobs failed, and a command that retries them.
namespace millrace::batch {

// The parts of ebatch's command line from which the retry command is built.
struct Invocation {
  std::vector<std::string> words{};        // All the words, including the program's name.
  std::vector<std::string> run_options{};  // The options that affect how a command is run.
  bool can_resume = false;
  bool reads_stdin = false;
};

// Collects the failed jobs, and prints the summary.
class FailureList {
 public:
  void add(const Job& job, const Task& task, const Outcome& outcome);
  void report(const Invocation& invocation, std::uint64_t done) const;

 private:
  std::string line_with_commands(const Invocation& invocation) const;

  std::uint64_t count_ = 0;
  std::string first_lines_;
  sys::SpillBuffer commands_;  // Each ends in a NUL.
};

}  // namespace millrace::batch
