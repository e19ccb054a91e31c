#pragma once

#include "launch/frames.hpp"
#include "mapreduce/dependencies/dependency.hpp"
#include "mapreduce/job.hpp"
#include "mapreduce/shuffle/merge.hpp"
#include "sys/text/units.hpp"

// The conversation between mr-coord and a worker. The worker gets the Setup, tells what is Outdated if that
// has dependencies, and says Ready. The coordinator holds that request until it has an Assignment, which the
// worker answers with Finished or Failed and then Ready again. Heartbeats run all along, and Goodbye may come
// at any time. No data moves here.
namespace millrace::mapreduce {

inline constexpr launch::Protocol kProtocol{"mapreduce", 2};

struct WorkerSetup {
  static constexpr std::uint8_t kType = 1;
  Job job;
  std::string directory;          // Where commands run.
  std::string shuffle_directory;  // For the files of maps that feed reduces.
  std::string output_directory;   // For the files of the result, until they are published.
  std::string run_lock;           // See run_lock.hpp. Empty if no later run could meet this one's commands.
  std::uint32_t reduces = 0;
  std::uint32_t sample_stride = 0;  // 0 if keys go to partitions by their hash, and not by ranges.
  bool durable = true;              // Whether the job can be resumed, so that files must be synced.
  bool to_stdout = false;
  int zstd_level = 1;
  std::uint64_t memory = 0;
  sys::Duration heartbeat{};
  sys::Duration task_timeout{};
  bool collects_stderr = false;            // That of a launched worker does not reach the user.
  std::vector<Dependency> dependencies{};  // Of the tasks that an earlier run finished.
  void fields(auto& each) {
    each(job, directory, shuffle_directory, output_directory, run_lock, reduces, sample_stride, durable,
         to_stdout, zstd_level, memory, heartbeat, task_timeout, collects_stderr, dependencies);
  }
};

struct Assignment {
  static constexpr std::uint8_t kType = 2;
  std::uint64_t attempt = 0;
  TaskId task;
  std::uint32_t number = 0;  // Of the attempt among the task's, from 0.
  std::string file;          // For the output. No other attempt has this name.
  InputFile input;           // These two are for a map,
  InputSplit split;
  KeyRange range;  // and these for a reduce.
  std::vector<MapRun> runs;
  void fields(auto& each) { each(attempt, task, number, file, input, split, range, runs); }
};

struct CancelAttempt {
  static constexpr std::uint8_t kType = 3;
  std::uint64_t attempt = 0;
  void fields(auto& each) { each(attempt); }
};

struct JobEnded {
  static constexpr std::uint8_t kType = 4;
  bool succeeded = false;
  void fields(auto& each) { each(succeeded); }
};

struct WorkerReady {
  static constexpr std::uint8_t kType = 5;
  std::uint64_t after_attempt = 0;  // The latest that the worker was given, or 0.
  void fields(auto& each) { each(after_attempt); }
};

// In place of Ready: this worker cannot take part in the job.
struct SetupFailed {
  static constexpr std::uint8_t kType = 6;
  std::string cause;
  void fields(auto& each) { each(cause); }
};

struct Heartbeat {
  static constexpr std::uint8_t kType = 7;
  std::uint64_t attempt = 0;
  std::uint64_t bytes = 0;
  std::string status;
  void fields(auto& each) { each(attempt, bytes, status); }
};

struct TaskFinished {
  static constexpr std::uint8_t kType = 8;
  std::uint64_t attempt = 0;
  std::uint64_t bytes = 0;  // As in a heartbeat.
  TaskResult result;
  std::vector<Dependency> dependencies{};
  std::string warnings{};  // What the user's code wrote on stderr.
  void fields(auto& each) { each(attempt, bytes, result, dependencies, warnings); }
};

struct TaskFailed {
  static constexpr std::uint8_t kType = 9;
  std::uint64_t attempt = 0;
  std::string cause;
  bool permanent = false;  // Another attempt would fail in the same way.
  std::optional<std::uint32_t> damaged_map{};
  void fields(auto& each) { each(attempt, cause, permanent, damaged_map); }
};

// Which of the Setup's dependencies differ for this worker. Its files and environment may not be ours.
struct OutdatedDependencies {
  static constexpr std::uint8_t kType = 10;
  std::string host;
  std::vector<std::uint32_t> dependencies;
  void fields(auto& each) { each(host, dependencies); }
};

}  // namespace millrace::mapreduce
