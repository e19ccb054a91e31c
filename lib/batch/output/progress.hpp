#pragma once

#include <functional>
#include <thread>

#include "batch/output/printer.hpp"
#include "batch/stop.hpp"

// How far the run is, for a person at a terminal.
namespace millrace::batch {

enum class ProgressStyle { unobtrusive, eta, bar };

struct JobCounts {
  std::uint64_t done = 0;
  std::uint64_t failed = 0;
  std::uint64_t total = 0;  // 0 while it is not known.
};

// Unasked, progress stays away when a pager or another program may be writing to the same terminal.
bool shows_progress(ProgressStyle style);

class ProgressDisplay {
 public:
  ProgressDisplay(ProgressStyle style, OutputPrinter& printer, std::function<JobCounts()> count);
  ~ProgressDisplay() { done_.raise(); }

 private:
  WaitableFlag done_;
  std::jthread thread_;
};

}  // namespace millrace::batch
