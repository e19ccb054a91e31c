#pragma once

#include "changes/position.hpp"

namespace millrace::mysql {

// Binlog positions as code that knows no kind of source sees them. For changes::register_position_kind().
changes::PositionKind binlog_position_kind();

}  // namespace millrace::mysql
