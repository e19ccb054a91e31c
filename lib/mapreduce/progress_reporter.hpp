#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <string>

namespace millrace::mapreduce {

// Lets a running task report its progress and status to the worker's heartbeat thread, and lets that thread
// cancel the task.
class ProgressReporter {
 public:
  // Thrown by advance() to end a task that has been cancelled.
  struct Cancelled {};

  // The task calls this regularly, with the number of bytes that it has read since the last call. Throws
  // Cancelled after cancel().
  void advance(std::uint64_t bytes = 0) {
    bytes_ += bytes;
    ++steps_;
    if (cancelled_) throw Cancelled{};
  }

  void set_status(std::string status) {
    const std::lock_guard lock(mutex_);
    status_ = std::move(status);
  }

  void cancel() { cancelled_ = true; }

  void reset() {
    bytes_ = 0;
    cancelled_ = false;
    set_status({});
  }

  std::uint64_t bytes() const { return bytes_; }
  std::uint64_t steps() const { return steps_; }
  std::string status() const {
    const std::lock_guard lock(mutex_);
    return status_;
  }

 private:
  std::atomic<std::uint64_t> bytes_ = 0;
  std::atomic<std::uint64_t> steps_ = 0;
  std::atomic<bool> cancelled_ = false;
  mutable std::mutex mutex_;
  std::string status_;
};

}  // namespace millrace::mapreduce
