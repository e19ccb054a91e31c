#pragma once

#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>

#include "batch/job.hpp"
#include "batch/stop.hpp"
#include "sys/io/spill_buffer.hpp"

namespace millrace::batch {

// Reads a job list ahead on its own thread, to learn its length for the progress display and --halt. The jobs
// wait in a temporary file.
class ReadAhead final : public JobList {
 public:
  // Reads of `list` must end when `stop` is raised, which the destructor does.
  ReadAhead(JobList& list, WaitableFlag& stop);
  ~ReadAhead() override;

  std::optional<Job> next() override;

  // total() is 0 until the end of the list is seen. Reading ahead is bounded, except during await_total().
  std::uint64_t total() const { return total_; }
  std::uint64_t await_total();

 private:
  void read_all();

  JobList& list_;
  WaitableFlag& stop_;
  std::mutex mutex_;
  std::condition_variable changed_;
  sys::SpillBuffer waiting_;
  std::uint64_t offset_ = 0;
  std::uint64_t longest_lead_ = 256 << 20;
  bool ended_ = false;
  std::exception_ptr error_;
  std::atomic<std::uint64_t> total_ = 0;
  std::thread reader_;
};

}  // namespace millrace::batch
