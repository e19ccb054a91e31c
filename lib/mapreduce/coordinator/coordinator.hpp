#pragma once

#include "mapreduce/coordinator/request.hpp"

namespace millrace::mapreduce {

// Runs or resumes the job, and returns once its result is out. Throws if it fails.
void coordinate(const Request& request);

}  // namespace millrace::mapreduce
