#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "batch/job.hpp"
#include "batch/stop.hpp"

namespace millrace::govern {
class Permit;
}

namespace millrace::batch {

// The time between SIGTERM and SIGKILL when we end a job.
inline constexpr std::chrono::seconds kGrace{2};

// A job is given up after this many agents or supervisors have died under it, since it may be the cause.
inline constexpr unsigned kMaxLossesPerJob = 3;

// One job that is ready to run: its expanded command line, stdin, timeout and environment.
struct Task {
  static constexpr std::uint8_t kType = 1;

  std::string command{};
  std::uint64_t seq = 0;  // The job's number in the list.
  unsigned slot = 0;
  std::string input{};  // Empty: /dev/null.
  std::optional<sys::Duration> timeout{};
  std::vector<std::string> environment{};

  void fields(auto& each) { each(command, seq, slot, input, timeout, environment); }
};

// Receives a job's output and notices while it runs.
class OutputListener {
 public:
  virtual ~OutputListener() = default;
  virtual void write(Stream stream, std::string_view bytes) = 0;

  // Something that the user should know, worded to follow "job 7 ".
  virtual void notice(const std::string& text) = 0;

  // Why this try failed, worded in the same way. It is shown only if no later try succeeds.
  virtual void explain(const std::string& text) = 0;

  // Called when the job has written nothing for a moment.
  virtual void idle() {}

  // Called before the job runs again. The output that it has written so far no longer counts.
  virtual void restart() {}
};

// Runs one slot's jobs, on this machine or on an agent.
class Runner {
 public:
  virtual ~Runner() = default;

  // Waits until a task could start at once, and returns false if `cancel` is raised first. Either run() or
  // release() follows.
  virtual bool reserve(const WaitableFlag&) { return true; }
  virtual void release() {}

  // Returns nothing if the run is aborted meanwhile, once the job's processes have ended. `permit` may be
  // null.
  virtual std::optional<Outcome> run(const Task& task, const govern::Permit* permit,
                                     OutputListener& listener) = 0;

  // Whether finished jobs have left processes in the background, which end with this object.
  virtual bool has_leftovers() { return false; }
};

inline sys::Duration since_1970() { return std::chrono::system_clock::now().time_since_epoch(); }

}  // namespace millrace::batch
