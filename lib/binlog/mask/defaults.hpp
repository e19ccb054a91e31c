#pragma once

#include <optional>
#include <string>

#include "ddl/table.hpp"

namespace millrace::binlog::mask {

// What a mask is computed from in a row that got this column's default: that value's text in the stream, or
// its bytes. Nothing if the default is NULL, or if only a server could tell.
std::optional<std::string> text_of_default(const ddl::Column& column);

}  // namespace millrace::binlog::mask
