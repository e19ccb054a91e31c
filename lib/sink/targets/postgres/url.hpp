#pragma once

#include <map>
#include <string>
#include <string_view>

namespace millrace::sink::pg {

// The connection parameters of libpq, by keyword.
using ConnectionParameters = std::map<std::string, std::string>;

// Parses a URL as libpq does, and adds Millrace's defaults for TLS and timeouts. Throws a UsageError, which
// never quotes the password.
ConnectionParameters parse_url(std::string_view text);

}  // namespace millrace::sink::pg
