#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cli/options.hpp"

namespace millrace::cli {

// Returns the parts of an argument that may be passwords: the text between "USER:" and the last "@", even in
// a mistyped URL; the value of a setting whose name ends in "password"; and the text after -p, as in the
// mysql client.
std::vector<std::string_view> passwords_in(std::string_view argument);

// Calls Options::parse(), and hides the passwords among the arguments from ps and from all later messages.
std::vector<std::string> parse_hiding_passwords(Options& options, int argc, char** argv);

}  // namespace millrace::cli
