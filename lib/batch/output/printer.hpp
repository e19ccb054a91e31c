#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <string>

#include "batch/job.hpp"
#include "batch/output/output_recorder.hpp"
#include "batch/spool.hpp"
#include "cli/terminal.hpp"

namespace millrace::batch {

// What is left to write of a finished job.
struct JobOutput {
  std::array<Spool, 2> streams;  // By Stream.
  std::string log_line;
};

// The only writer of stdout, stderr and the log, which it writes in that order. Safe from any thread.
//
// Jobs have turns, numbered from 0 as they start. Under -k, a job is held in the journal until every earlier
// turn has been delivered or skipped.
class OutputPrinter {
 public:
  OutputPrinter(bool keep_order, OutputRecorder& recorder) : keep_order_(keep_order), recorder_(recorder) {}

  // Whether a running job may print now. That stays true until it is delivered.
  bool may_print(std::uint64_t turn) const { return !keep_order_ || turn == turn_; }
  void print(std::uint64_t turn, Stream stream, const Spool& bytes);

  // What the job has printed so far belongs to a try that does not count.
  void retract(std::uint64_t turn);

  // None of these three waits for an earlier turn.
  void deliver(std::uint64_t turn, const JobOutput& job_output);
  void deliver_held(std::uint64_t turn, std::uint64_t record);  // One that an earlier run has left.
  void skip(std::uint64_t turn);

  // At the end of a run, prints all that is held, in a way that a resumed run can take back.
  void print_provisionally();

  // The finished jobs that wait for an earlier turn.
  std::uint64_t waiting() const { return waiting_; }

  // Does nothing while that would wait, or erase an unfinished line.
  void show_progress(const std::string& text);

 private:
  template <typename Action>
  void write_exclusively(Action action);
  Spool::Reader writer(std::uint64_t turn, Stream stream);
  void write_held(std::uint64_t turn, std::uint64_t id);
  void postpone(std::uint64_t turn, std::uint64_t record);
  std::uint64_t postponed(std::uint64_t turn) const;
  void advance_past(std::uint64_t turn);

  const bool keep_order_;
  OutputRecorder& recorder_;
  std::mutex mutex_;
  std::atomic<std::uint64_t> turn_ = 0;
  bool broken_ = false;
  bool in_line_on_terminal_ = false;
  cli::ProgressLine progress_;

  Spool records_;  // The id of each turn's record, from `first_turn_` on. 0 while the job runs.
  std::uint64_t first_turn_ = 0;
  std::atomic<std::uint64_t> waiting_ = 0;
};

}  // namespace millrace::batch
