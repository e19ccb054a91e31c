#pragma once

#include <string>
#include <vector>

#include "sys/text/json_writer.hpp"

namespace millrace::changes {

struct Json;

// What --drop-column and --mask-column keep out of a stream. A `start` record tells it, and a task remembers
// it.
struct Redaction {
  std::vector<std::string> dropped;  // Each is a ColumnPattern.
  std::vector<std::string> masked;
  std::string key_id;  // Tells one key from another, and nothing else of it.

  bool operator==(const Redaction&) const = default;

  // Adds the members that are not empty to an open JSON object.
  void write_fields(sys::JsonWriter& json) const;
  static Redaction from_fields(const Json& object);
};

}  // namespace millrace::changes
