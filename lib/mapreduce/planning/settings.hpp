#pragma once

#include <map>
#include <string>

#include "mapreduce/job.hpp"

namespace millrace::mapreduce {

// The job's settings by name, for its identity. Settings at their default are left out, so adding an option
// does not change the identity of jobs that do not use it.
std::map<std::string, std::string> settings_of(Job job);

}  // namespace millrace::mapreduce
