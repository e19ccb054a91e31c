#pragma once

#include <cstdint>

#include "sys/io/fd.hpp"
#include "sys/text/units.hpp"

namespace millrace::govern {

// Lets a call that frees a slot wake a waiter on the same host, with any kind of store. Waiters must still
// poll, since a holder that crashed or is on another host wakes nobody.
class WakeupSocket {
 public:
  explicit WakeupSocket(std::uint64_t waiter);

  // Sleeps for `pause`. Returns early if wake() is called, or has been since the last wait.
  void wait(sys::Duration pause);

  static void wake(std::uint64_t waiter);

 private:
  sys::UniqueFd socket_;
};

}  // namespace millrace::govern
