#pragma once

#include <optional>
#include <string>

#include "ddl/table.hpp"

namespace millrace::binlog::mask {

// Returns the column's default as the stream would give it, which is the input for its mask. Returns nothing
// if the default is NULL, or if only a server could compute the text.
std::optional<std::string> text_of_default(const ddl::Column& column);

}  // namespace millrace::binlog::mask
