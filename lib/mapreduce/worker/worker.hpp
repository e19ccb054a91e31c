#pragma once

#include <string>

#include "launch/channel.hpp"

namespace millrace::mapreduce {

// Waits a few seconds for a coordinator to listen at `socket`.
launch::Link connect_to_coordinator(const std::string& socket);

// Runs tasks until the job ends, and returns the program's exit status. If the job ends during a task that
// cannot be interrupted, it ends the process. A `quiet` worker prints no failures, since the coordinator that
// started it does.
int work(launch::Link link, bool quiet);

}  // namespace millrace::mapreduce
