#pragma once

#include <string>
#include <vector>

#include "batch/job.hpp"
#include "batch/run/runner.hpp"
#include "batch/spool.hpp"

// What a person at a terminal is told at the end: which jobs failed, and how to retry them.
namespace millrace::batch {

// Words of the command line, for the one that retries the failures.
struct Invocation {
  std::vector<std::string> words{};        // All, from the program's name on.
  std::vector<std::string> run_options{};  // Those that bear on how a command is run.
  bool can_resume = false;
  bool reads_stdin = false;
};

class FailureList {
 public:
  void add(const Job& job, const Task& task, const Outcome& outcome);
  void report(const Invocation& invocation, std::uint64_t done) const;

 private:
  std::string line_with_commands(const Invocation& invocation) const;

  std::uint64_t count_ = 0;
  std::string first_lines_;
  Spool commands_;  // Each ends in a NUL.
};

}  // namespace millrace::batch
