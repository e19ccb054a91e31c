#pragma once

#include <map>
#include <string>
#include <string_view>

namespace millrace::sink::kafka {

using Properties = std::map<std::string, std::string>;

// The settings for librdkafka from kafka://HOST:PORT,...?NAME=VALUE&..., where the name `config` stands for
// a file with NAME=VALUE on each line. Throws a UsageError, which never quotes a value.
Properties parse_address(std::string_view address);

}  // namespace millrace::sink::kafka
