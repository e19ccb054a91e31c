#pragma once

#include <map>
#include <string>
#include <string_view>

namespace millrace::sink::kafka {

// The configuration properties of librdkafka, by name.
using Properties = std::map<std::string, std::string>;

// Parses kafka://HOST:PORT,...?NAME=VALUE&... and adds Millrace's defaults. The option config=FILE reads more
// properties, one NAME=VALUE on each line. Throws a UsageError, which never quotes a value.
Properties parse_address(std::string_view address);

}  // namespace millrace::sink::kafka
