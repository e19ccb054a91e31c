#pragma once

#include "batch/settings.hpp"

namespace millrace::batch {

// All of ebatch after its command line. Returns the exit status, or dies of the signal that ended the run.
int run_batch(const Settings& settings);

}  // namespace millrace::batch
