#pragma once

#include <optional>
#include <string_view>

namespace millrace::sys {

// For a message: what a file is and how to get UTF-8 text from it, if `start`, its first bytes, shows UTF-16
// or a known binary format. For the formats that can be decompressed, see compression.hpp.
std::optional<std::string_view> describe_foreign_format(std::string_view start);

}  // namespace millrace::sys
