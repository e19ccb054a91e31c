#pragma once

#include <string>
#include <string_view>

namespace millrace::binlog {

// These decompress the tail of a compressed MariaDB event, and the value of a COMPRESSED column. The result
// may point into `scratch`.
std::string_view expand_event(std::string_view bytes, std::string& scratch);
std::string_view expand_column(std::string_view bytes, std::string& scratch);

}  // namespace millrace::binlog
