#pragma once

#include "control/server.hpp"
#include "sink/apply/monitor.hpp"

namespace millrace::sink {

// The status, metrics and progress line of a run. `monitor` must outlive them.
control::Handlers controls_of(Monitor& monitor);

}  // namespace millrace::sink
