#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <vector>

#include "sys/process/supervisor.hpp"

namespace millrace::batch {

// Jobs have process groups of their own, which Ctrl-Z does not reach. This passes it on.
class JobControl {
 public:
  class Slot;

  // Stops every running job, calls `stand_still`, and continues them. No job starts meanwhile.
  void suspend(const std::function<void()>& wait_while_stopped);

 private:
  std::mutex mutex_;
  std::vector<Slot*> slots_;
};

// One thread's supervisor, which suspend() can reach even while that thread waits for a reader of its output.
class JobControl::Slot {
 public:
  explicit Slot(JobControl& control);
  Slot(const Slot&) = delete;
  Slot& operator=(const Slot&) = delete;
  ~Slot();

  // While a job runs, use only its const functions.
  sys::Supervisor& supervisor() { return supervisor_; }

  // The supervisor itself ends the job after `timeout`.
  void start(const sys::Command& command, std::optional<sys::Duration> timeout);

  // Nothing for a stop that suspend() has caused.
  std::optional<sys::Supervisor::Event> next_event();

  sys::Termination end_tree();

  // A clock that stands still during a suspension, as timeouts do.
  sys::Time now();

 private:
  friend class JobControl;

  void stop();
  void resume(sys::Duration away);
  void set_timer(sys::Duration wait) const;

  JobControl& control_;
  std::mutex mutex_;
  sys::Supervisor supervisor_;
  bool has_job_ = false;
  unsigned unreported_stops_ = 0;
  sys::Duration away_{};
  sys::UniqueFd timer_;
  sys::Time deadline_;  // Of the timer, by now().
};

}  // namespace millrace::batch
