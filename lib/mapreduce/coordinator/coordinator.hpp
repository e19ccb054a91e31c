#pragma once

#include "mapreduce/planning/job_request.hpp"

namespace millrace::mapreduce {

// Runs or resumes the job, and returns once its result is printed or published. Throws if the job fails.
void coordinate(const JobRequest& request);

}  // namespace millrace::mapreduce
