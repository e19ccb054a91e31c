#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace millrace::sys {

// 64 bits of XXH3.
std::uint64_t checksum_of(std::string_view bytes);

// 128 bits of XXH3, as hexadecimal digits.
std::string digest(std::string_view bytes);

}  // namespace millrace::sys
