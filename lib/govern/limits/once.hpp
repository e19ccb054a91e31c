#pragma once

#include "govern/limits/state.hpp"

namespace millrace::govern {

// Whether no run of the period of `now` has succeeded or is under way.
bool is_period_free(const LimitState& state, Duration period, Instant now);

// Whether the last success lies so far ahead of `now` that one of the two clocks was plainly wrong.
bool is_done_in_future(const LimitState& state, Duration period, Instant now);

}  // namespace millrace::govern
