#pragma once

#include <string>

#include "mapreduce/progress_reporter.hpp"
#include "sys/text/units.hpp"

// A killed run's commands take a moment to die. The next run must not start the same tasks beside them, so
// workers and their supervisors share a lock on one file for as long as they live.
namespace millrace::mapreduce {

// For a worker, before it starts a command.
void hold_run_lock(const std::string& path);

// For a coordinator, before it starts a worker. It creates the file. A holder that is still there after
// `lease` is frozen or out of reach, and is given up as any silent worker is.
void await_earlier_run(const std::string& path, sys::Duration lease, ProgressReporter& reporter);

}  // namespace millrace::mapreduce
