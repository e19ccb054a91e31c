#pragma once

#include "changes/position.hpp"

namespace millrace::mysql {

// Returns the description of binlog positions that changes::register_position_kind() takes.
changes::PositionKind binlog_position_kind();

}  // namespace millrace::mysql
