#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace millrace::sys {

// The value of an environment variable, or empty if it is not set.
std::string_view environment_variable(const char* name);

// The variables that a command's saved output depends on, as sorted "NAME=value". Those that only describe
// the login or a scheduler's allocation are left out, since they differ at every run. One of them counts
// all the same if `command` mentions its name.
std::vector<std::string> significant_environment(std::string_view command);

}  // namespace millrace::sys
