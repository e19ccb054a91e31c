#pragma once

#include "mapreduce/planning/job_request.hpp"

namespace millrace::mapreduce {

// Runs or resumes the job, and returns once its result is out. Throws if it fails.
void coordinate(const JobRequest& request);

}  // namespace millrace::mapreduce
