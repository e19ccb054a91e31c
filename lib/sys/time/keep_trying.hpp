#pragma once

#include <functional>
#include <thread>

#include "sys/time/clock.hpp"

namespace millrace::sys {

// Calls `attempt` until it returns true, and returns false if that does not happen within `timeout`. It suits
// a lock whose holder may have been killed a moment ago, and not yet have released it.
inline bool keep_trying(Duration timeout, const std::function<bool()>& attempt) {
  const Time deadline = now() + timeout;
  while (!attempt()) {
    if (now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  return true;
}

}  // namespace millrace::sys
