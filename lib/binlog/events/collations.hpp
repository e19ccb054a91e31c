#pragma once

#include <cstdint>
#include <string_view>

namespace millrace::binlog {

// Returns the character set of the collation that the binlog calls `id`. Throws for an unknown number.
std::string_view charset_of_collation(std::uint64_t id);

}  // namespace millrace::binlog
