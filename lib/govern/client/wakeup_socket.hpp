#pragma once

#include <cstdint>

#include "sys/io/fd.hpp"
#include "sys/text/units.hpp"

namespace millrace::govern {

// Wakes a waiter on this host, whichever the store. A ring only says that the store is worth a look: waiters
// still look by themselves, since no bell is rung by a holder that crashed or is on another host.
class WakeupSocket {
 public:
  explicit WakeupSocket(std::uint64_t waiter);

  // Ends early if the bell is rung, or has been since the last sleep.
  void wait(sys::Duration pause);

  static void wake(std::uint64_t waiter);

 private:
  sys::UniqueFd socket_;
};

}  // namespace millrace::govern
