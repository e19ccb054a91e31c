#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace millrace::sys {

// Returns the value of an environment variable, or empty text if it is not set.
std::string_view environment_variable(const char* name);

// Returns the variables on which a command's saved output may depend, as sorted "NAME=value" strings.
// Variables that only describe the login or a scheduler's allocation differ at every run, so they are left
// out unless `command` mentions their names.
std::vector<std::string> significant_environment(std::string_view command);

}  // namespace millrace::sys
