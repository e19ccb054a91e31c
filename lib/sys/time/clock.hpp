#pragma once

#include <chrono>

#include "sys/text/units.hpp"

namespace millrace::sys {

inline Time now() { return std::chrono::steady_clock::now(); }

}  // namespace millrace::sys
