#pragma once

#include "mapreduce/progress_reporter.hpp"

namespace millrace::mapreduce {

// Turns the first SIGINT, SIGTERM or SIGHUP into a ProgressReporter::Cancelled exception, so that destructors
// remove the temporary files. Signals that were ignored stay ignored.
void catch_interrupts();

// The reporter whose advance() throws once such a signal has arrived.
ProgressReporter& interrupts();

// Ends the process with the signal that arrived.
[[noreturn]] void die_of_interrupt();

}  // namespace millrace::mapreduce
