#pragma once

#include <map>
#include <string>

#include "mapreduce/job.hpp"

namespace millrace::mapreduce {

// The job's settings by name, with enumerations spelled out. Those at their default are left out, so a
// release that adds an option describes the jobs that do not use it as before.
std::map<std::string, std::string> settings_of(Job job);

}  // namespace millrace::mapreduce
