#pragma once

#include <thread>

#include "sys/time/clock.hpp"

namespace millrace::sink {

// The time that the Applier and the Committer see. Tests override it, so that waiting costs them nothing.
class Clock {
 public:
  virtual ~Clock() = default;
  virtual sys::Time now() const { return sys::now(); }
  virtual void sleep(sys::Duration duration) { std::this_thread::sleep_for(duration); }
};

}  // namespace millrace::sink
