#pragma once

#include <optional>
#include <string_view>

namespace millrace::sys {

// Recognises UTF-16 and common binary formats by `start`, the first bytes of a file. Returns a message that
// names the format and says how to get UTF-8 text from it. compression.hpp covers the formats that can be
// decompressed.
std::optional<std::string_view> describe_foreign_format(std::string_view start);

}  // namespace millrace::sys
