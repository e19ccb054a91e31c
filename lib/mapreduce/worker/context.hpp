#pragma once

#include <memory>

#include "mapreduce/dependencies/access_log.hpp"
#include "mapreduce/progress_reporter.hpp"
#include "mapreduce/protocol.hpp"

namespace millrace::mapreduce {

inline constexpr std::size_t kMaxWarningBytes = 8 << 20;  // Bytes of a task's stderr that are passed on.

// What the parts of a worker share.
struct WorkerContext {
  WorkerSetup setup;
  ProgressReporter reporter;
  const Assignment* assignment = nullptr;  // Of the running task,
  TaskStats stats;                         // and what it has counted so far.
  std::string warnings;                    // What its commands have written on stderr.
  std::unique_ptr<AccessLog> access_log;   // Null if what the user's code reads cannot be seen.

  // What is left of --memory for records, after the program itself and its fixed buffers.
  std::size_t record_memory() const {
    constexpr std::uint64_t kOverhead = 16 << 20;
    const std::uint64_t left = setup.memory - std::min(kOverhead, setup.memory / 2);
    return std::clamp<std::uint64_t>(left, 4 << 10, 2000 << 20);  // Offsets of records have 32 bits.
  }

  // Keeps a limited amount, and says so if there is more.
  void warn(std::string_view text);

  void count(std::string_view group, std::string_view name, std::int64_t amount);
};

}  // namespace millrace::mapreduce
