#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <vector>

#include "sys/process/supervisor.hpp"

namespace millrace::batch {

// Suspends and continues the running jobs on Ctrl-Z. They have their own process groups, so the terminal's
// signal does not reach them.
class JobControl {
 public:
  class Slot;

  // Stops every running job, calls `wait_while_stopped`, and continues the jobs. No job starts meanwhile.
  void suspend(const std::function<void()>& wait_while_stopped);

 private:
  std::mutex mutex_;
  std::vector<Slot*> slots_;
};

// Runs one slot's jobs under a sys::Supervisor, and lets JobControl stop and continue them even while the
// slot's thread is blocked in a write.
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

  // Returns nothing if the event is a stop that suspend() has caused.
  std::optional<sys::Supervisor::Event> next_event();

  sys::Termination end_tree();

  // Returns the time without the suspensions, which do not count towards a timeout.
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
  sys::Time deadline_;  // When the timer expires, by the clock of now().
};

}  // namespace millrace::batch
