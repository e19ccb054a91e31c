#pragma once

#include <memory>
#include <string_view>

#include "changes/position.hpp"

namespace millrace::changes {

// Parses a place that any source can write and that row-sink understands without knowing the source:
//
//   NAME/log=IDENTITY/order=KEY/anything else
//
// The source's program is NAME-fetch. Places with different identities are unrelated, and keys compare byte
// by byte. Both fields are optional, and places without a key can only be tested for equality.
// Returns null if `text` does not start with a name and a slash.
std::shared_ptr<const LogPosition> parse_portable_position(std::string_view text);

}  // namespace millrace::changes
