#pragma once

#include <string>
#include <string_view>

namespace millrace::binlog {

// Undo MariaDB's compression of the tail of an event, and of a COMPRESSED column's value. The result may lie
// in `scratch`.
std::string_view expand_event(std::string_view bytes, std::string& scratch);
std::string_view expand_column(std::string_view bytes, std::string& scratch);

}  // namespace millrace::binlog
