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

// Between SIGTERM and SIGKILL, when we end a job.
inline constexpr std::chrono::seconds kGrace{2};

// A job that has lost this many agents or supervisors may be what kills them.
inline constexpr unsigned kMaxLossesPerJob = 3;

struct Task {
  static constexpr std::uint8_t kType = 1;

  std::string command{};
  std::uint64_t seq = 0;
  unsigned slot = 0;
  std::string input{};  // Empty: /dev/null.
  std::optional<sys::Duration> timeout{};
  std::vector<std::string> environment{};

  void fields(auto& each) { each(command, seq, slot, input, timeout, environment); }
};

// Hears of a try while it runs.
class OutputListener {
 public:
  virtual ~OutputListener() = default;
  virtual void write(Stream stream, std::string_view bytes) = 0;

  // Something that the user should know, worded to follow "job 7 ".
  virtual void notice(const std::string& text) = 0;

  // Why the try fails, worded likewise. That is of no interest if a later one succeeds.
  virtual void explain(const std::string& text) = 0;

  // The job has been quiet for a moment.
  virtual void idle() {}

  // The try is lost and starts again.
  virtual void restart() {}
};

// Where one slot's jobs run.
class Runner {
 public:
  virtual ~Runner() = default;

  // Waits until a task could start at once, and returns false if `cancel` is raised first. Either run() or
  // release() follows.
  virtual bool reserve(const WaitableFlag&) { return true; }
  virtual void release() {}

  // Nothing if the run is aborted meanwhile. The job's processes are gone by then. `permit` may be null.
  virtual std::optional<Outcome> run(const Task& task, const govern::Permit* permit,
                                     OutputListener& listener) = 0;

  // Whether finished jobs have left processes in the background, which end with this object.
  virtual bool has_leftovers() { return false; }
};

inline sys::Duration since_1970() { return std::chrono::system_clock::now().time_since_epoch(); }

}  // namespace millrace::batch
