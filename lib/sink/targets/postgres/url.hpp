#pragma once

#include <map>
#include <string>
#include <string_view>

namespace millrace::sink::pg {

// libpq's connection parameters by their keywords.
using Settings = std::map<std::string, std::string>;

// Reads a URL as libpq does, and adds what Millrace asks of a connection. Throws a UsageError, which never
// quotes the password.
Settings parse_url(std::string_view text);

}  // namespace millrace::sink::pg
