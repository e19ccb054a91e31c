#pragma once

#include <string>

#include "batch/output/printer.hpp"

namespace millrace::batch {

// A finished job as one line of JSON. `input` is a string if `single_input`, and otherwise an array.
sys::SpillBuffer job_as_json(const Job& job, bool single_input, const std::string& command,
                             const Outcome& outcome, const JobOutput& output);

}  // namespace millrace::batch
