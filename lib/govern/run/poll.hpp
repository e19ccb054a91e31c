#pragma once

#include <poll.h>

#include <cerrno>
#include <span>

#include "sys/error.hpp"
#include "sys/text/units.hpp"

namespace millrace::govern {

// Waits for an event on one of `watched`, for `timeout` at most. A signal may end the wait early.
inline void poll_for(std::span<pollfd> watched, sys::Duration timeout) {
  constexpr std::chrono::seconds kSecond(1);
  const timespec limit{timeout / kSecond, (timeout % kSecond).count()};
  if (::ppoll(watched.data(), watched.size(), &limit, nullptr) < 0 && errno != EINTR) sys::fail_errno("poll");
}

}  // namespace millrace::govern
