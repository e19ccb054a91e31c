#pragma once

#include <cstdint>
#include <string_view>

#include "mysql/connection.hpp"

namespace millrace::binlog {

// The character set of a collation, by the number that the log gives it. Throws for an unknown number.
std::string_view charset_of_collation(std::uint64_t id, mysql::Flavor flavor);

}  // namespace millrace::binlog
