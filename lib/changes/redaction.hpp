#pragma once

#include <string>
#include <vector>

#include "sys/text/json_writer.hpp"

namespace millrace::changes {

struct Json;

// The list of --drop-column and --mask-column rules under which a stream was written. The `start` record
// carries the list and a task stores it, so that row-sink notices if a later run omits a rule.
struct Redaction {
  std::vector<std::string> dropped;  // Patterns of the form DB.TABLE.COLUMN, as are those in `masked`.
  std::vector<std::string> masked;
  std::string key_id;  // A hash that tells one mask key from another without revealing it.

  bool operator==(const Redaction&) const = default;

  // Adds the members that are not empty to an open JSON object.
  void write_fields(sys::JsonWriter& json) const;
  static Redaction from_fields(const Json& object);
};

}  // namespace millrace::changes
