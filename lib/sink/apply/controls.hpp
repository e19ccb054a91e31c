#pragma once

#include "cli/control.hpp"
#include "sink/apply/monitor.hpp"

namespace millrace::sink {

// The status, metrics and progress line of a run. `monitor` must outlive them.
cli::Controls controls_of(Monitor& monitor);

}  // namespace millrace::sink
