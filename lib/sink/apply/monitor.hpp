#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>

#include "changes/table.hpp"
#include "sys/text/units.hpp"

namespace millrace::sink {

struct RowCounts {
  std::uint64_t reads = 0;
  std::uint64_t inserts = 0;
  std::uint64_t updates = 0;
  std::uint64_t deletes = 0;

  std::uint64_t total() const { return reads + inserts + updates + deletes; }
};

// What this run has committed, and where its time went.
struct Status {
  std::string position;     // Empty until there is one.
  std::string source_time;  // When the source made the last commit that the target has, as in the stream.
  bool is_copying = false;
  bool is_retrying = false;
  std::uint64_t rows = 0;
  std::uint64_t expected_rows = 0;  // Of a copy, if the stream says.
  std::uint64_t transactions = 0;   // The source's.
  std::uint64_t batches = 0;        // The target's.
  std::uint64_t set_aside = 0;
  std::map<changes::TableName, RowCounts> tables;
  sys::Duration reading{};  // Waiting for input that is not yet parsed.
  sys::Duration batching{};
  sys::Duration writing{};
};

// How other threads watch and steer a run. Pausing and stopping take effect between batches.
class Monitor {
 public:
  Status status() const {
    const std::lock_guard lock(mutex_);
    return status_;
  }

  template <typename Change>
  void update(Change change) {
    const std::lock_guard lock(mutex_);
    change(status_);
  }

  void pause() { paused_ = true; }
  void resume() { paused_ = false; }
  bool is_paused() const { return paused_; }

  // Safe in a signal handler.
  void stop() { stopping_ = true; }
  bool is_stopping() const { return stopping_; }

 private:
  mutable std::mutex mutex_;
  Status status_;
  std::atomic<bool> paused_ = false;
  std::atomic<bool> stopping_ = false;
};

}  // namespace millrace::sink
