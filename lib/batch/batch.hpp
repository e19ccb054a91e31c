#pragma once

#include "batch/settings.hpp"

namespace millrace::batch {

// Runs the whole batch that `settings` describes. Returns the exit status. If a signal ended the run, the
// process dies of that signal.
int run_batch(const Settings& settings);

}  // namespace millrace::batch
