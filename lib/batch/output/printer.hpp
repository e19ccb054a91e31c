#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <string>

#include "batch/job.hpp"
#include "batch/output/job_log.hpp"
#include "batch/spool.hpp"
#include "cli/terminal.hpp"

namespace millrace::batch {

// What is left to write of a finished job.
struct Delivery {
  std::array<Spool, 2> streams;  // By Stream.
  std::string log_line;
};

// The only writer of stdout, stderr and the log, which it writes in that order. Safe from any thread.
//
// Jobs have turns, numbered from 0 as they start, and every turn must be delivered.
class Printer {
 public:
  // `log` may be null.
  Printer(bool keep_order, JobLog* log) : keep_order_(keep_order), log_(log) {}

  // Whether a running job may print now. That stays true until it is delivered.
  bool may_print(std::uint64_t turn) const { return !keep_order_ || turn == turn_; }
  void print(Stream stream, const Spool& bytes);

  // Never waits for an earlier turn.
  void deliver(std::uint64_t turn, const Delivery& delivery);

  // Does nothing while that would wait, or erase an unfinished line.
  void show_progress(const std::string& text);

 private:
  // Where a delivery lies in the backlog. One that has not arrived reads as zeros.
  struct Place {
    std::uint64_t arrived;
    std::uint64_t offset;
    std::array<std::uint64_t, 3> sizes;
  };

  template <typename Action>
  void write_exclusively(Action action);
  void write(Stream stream, std::string_view bytes);
  void postpone(std::uint64_t turn, const Delivery& delivery);
  bool write_postponed(std::uint64_t turn);

  const bool keep_order_;
  JobLog* const log_;
  std::mutex mutex_;
  std::atomic<std::uint64_t> turn_ = 0;
  bool broken_ = false;
  bool in_line_on_terminal_ = false;
  cli::ProgressLine progress_;

  Spool backlog_{1 << 20};
  Spool places_;  // One for each turn from `first_place_` on.
  std::uint64_t first_place_ = 0;
  std::uint64_t postponed_ = 0;
};

}  // namespace millrace::batch
