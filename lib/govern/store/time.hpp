#pragma once

#include "sys/text/units.hpp"

namespace millrace::govern {

using sys::Duration;

// A reading of any one clock, as the time since that clock's origin.
using Instant = sys::Duration;
inline constexpr Instant kNever = Instant::max();

}  // namespace millrace::govern
