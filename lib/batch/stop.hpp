#pragma once

#include <atomic>

#include "sys/io/fd.hpp"
#include "sys/time/clock.hpp"

namespace millrace::batch {

// A flag that is raised once and that any thread can wait for, also among other descriptors.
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

// The two degrees of ending a run early.
struct StopRequest {
  WaitableFlag soon;  // Start no further job.
  WaitableFlag now;   // End those that run, too.

  // `now` comes first, so that a thread which `soon` wakes can tell an abort from a gentle end.
  void abort() {
    now.raise();
    soon.raise();
  }
};

// Unwinds a wait for input that a stop has made pointless.
struct Stopped {};

}  // namespace millrace::batch
