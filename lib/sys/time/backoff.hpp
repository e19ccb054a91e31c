#pragma once

#include <algorithm>
#include <cstdint>

#include "sys/text/units.hpp"

namespace millrace::sys {

// Exponential backoff with jitter: the pause between tries doubles from `first` up to `longest`.
struct Backoff {
  Duration first;
  Duration longest;

  // Returns the pause after the given number of failures. `random` shortens it by up to half, so that callers
  // who failed together do not retry together.
  Duration pause(std::uint64_t failures, std::uint64_t random) const {
    Duration full = first;
    for (std::uint64_t n = 1; n < failures && full < longest; ++n) full *= 2;
    full = std::min(full, longest);
    return full - Duration(random % (static_cast<std::uint64_t>(full.count()) / 2 + 1));
  }
};

}  // namespace millrace::sys
