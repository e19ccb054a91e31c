#pragma once

#include <atomic>

#include "sys/io/fd.hpp"
#include "sys/time/clock.hpp"

namespace millrace::batch {

// A flag that is raised once. Any thread can wait for it, also in a poll() with other descriptors.
class WaitableFlag {
 public:
  WaitableFlag();

  void raise();
  bool raised() const { return raised_; }

  // Readable once it is raised.
  int fd() const { return event_.get(); }

  // Both return false if the flag is raised first.
  bool sleep(sys::Duration duration) const;
  bool await_readable(int fd) const;

 private:
  std::atomic<bool> raised_ = false;
  sys::UniqueFd event_;
};

// Asks the threads of a run to end early, as "--halt soon" or "--halt now" does.
struct StopRequest {
  WaitableFlag soon;  // Start no further job.
  WaitableFlag now;   // Kill the running jobs too.

  // `now` is raised first, so that a thread which `soon` wakes can tell which of the two was meant.
  void abort() {
    now.raise();
    soon.raise();
  }
};

// Thrown out of a wait for input when the run is stopping.
struct Stopped {};

}  // namespace millrace::batch
