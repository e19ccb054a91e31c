#pragma once

#include <string>

#include "mapreduce/progress_reporter.hpp"
#include "sys/text/units.hpp"

// A killed run's commands take a moment to die, and the next run must not start the same tasks meanwhile. So
// workers and their supervisors hold a shared lock on one file for as long as they live.
namespace millrace::mapreduce {

// Takes the shared lock. A worker calls this before it starts a command.
void hold_run_lock(const std::string& path);

// Creates the lock file, and waits until nobody holds it. The coordinator calls this before it starts a
// worker. It waits for `lease` at most, since a holder that outlasts that is frozen or unreachable.
void await_earlier_run(const std::string& path, sys::Duration lease, ProgressReporter& reporter);

}  // namespace millrace::mapreduce
