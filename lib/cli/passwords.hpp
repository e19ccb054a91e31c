#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cli/options.hpp"

namespace millrace::cli {

// The parts of an argument that may be passwords: what lies between USER: and the last @, also in a URL that
// is mistyped; the value of a setting named ...password; and what follows -p, as the mysql client takes it.
std::vector<std::string_view> passwords_in(std::string_view argument);

// Options::parse(), after which no message shows a password among the arguments, and neither does ps.
std::vector<std::string> parse_hiding_passwords(Options& options, int argc, char** argv);

}  // namespace millrace::cli
