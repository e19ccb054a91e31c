#pragma once

#include <cstdint>
#include <string_view>

#include "changes/position.hpp"

namespace millrace::changes {

// Where a stream starts or ends.
struct Bound {
  // Of `position`, a point uses only the file and offset, and a GTID set only the GTIDs.
  enum class Kind : std::uint8_t {
    never,
    end_of_files,
    snapshot,
    now,
    earliest,
    position,
    point,
    gtids,
    time
  };

  Kind kind = Kind::never;
  Position position = {};
  std::int64_t time = 0;  // In Unix seconds.

  // The values of --from and --until. Each throws a UsageError.
  static Bound parse_from(std::string_view text);
  static Bound parse_until(std::string_view text);
};

}  // namespace millrace::changes
