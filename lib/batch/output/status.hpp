#pragma once

#include <functional>
#include <string>
#include <thread>
#include <vector>

#include "batch/job.hpp"
#include "batch/output/printer.hpp"
#include "batch/run/runner.hpp"

// What only a person at a terminal is told: how far the run is, and at its end what failed.
namespace millrace::batch {

enum class ProgressStyle { unobtrusive, eta, bar };

struct Counts {
  std::uint64_t done = 0;
  std::uint64_t failed = 0;
  std::uint64_t total = 0;  // 0 while it is not known.
};

// Unasked, progress stays away when a pager or another program may be writing to the same terminal.
bool shows_progress(ProgressStyle style);

class Progress {
 public:
  Progress(ProgressStyle style, Printer& printer, std::function<Counts()> count);
  ~Progress() { done_.raise(); }

 private:
  Flag done_;
  std::jthread thread_;
};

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
