#pragma once

#include "mapreduce/coordinator/request.hpp"

namespace millrace::mapreduce {

// Throws a UsageError for options that make no job.
Request parse_request(int argc, const char* const* argv);

}  // namespace millrace::mapreduce
