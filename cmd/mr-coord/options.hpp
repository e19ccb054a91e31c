#pragma once

#include "mapreduce/planning/job_request.hpp"

namespace millrace::mapreduce {

// Throws a UsageError for options that make no job.
JobRequest parse_request(int argc, const char* const* argv);

}  // namespace millrace::mapreduce
