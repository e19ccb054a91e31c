#pragma once

#include "mapreduce/progress_reporter.hpp"

namespace millrace::mapreduce {

// Turns the first SIGINT, SIGTERM or SIGHUP into Activity::Cancelled, so that temporary files are removed
// on the way out. Signals that were ignored stay so.
void catch_interrupts();

// Its advance() throws once such a signal has come.
ProgressReporter& interrupts();

// Ends the process with the signal that came.
[[noreturn]] void die_of_interrupt();

}  // namespace millrace::mapreduce
