#pragma once

#include <cstdint>
#include <string_view>

namespace millrace::binlog {

// The character set of a collation, by the number that the log gives it. Throws for an unknown number.
std::string_view charset_of_collation(std::uint64_t id);

}  // namespace millrace::binlog
