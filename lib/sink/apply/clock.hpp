#pragma once

#include <thread>

#include "sys/time/clock.hpp"

namespace millrace::sink {

// The clock by which the Applier and the Committer tell the time and sleep. Tests override it, so that they
// need not really wait.
class Clock {
 public:
  virtual ~Clock() = default;
  virtual sys::Time now() const { return sys::now(); }
  virtual void sleep(sys::Duration duration) { std::this_thread::sleep_for(duration); }
};

}  // namespace millrace::sink
