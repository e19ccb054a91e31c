#pragma once

#include "control/server.hpp"
#include "sink/apply/monitor.hpp"

namespace millrace::sink {

// Connects the control socket and the progress line to a run. `monitor` must outlive the handlers.
control::Handlers controls_of(Monitor& monitor);

}  // namespace millrace::sink
