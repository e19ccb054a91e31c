#pragma once

#include <string>
#include <vector>

#include "sys/text/json_writer.hpp"

namespace millrace::changes {

struct Json;

// A Redaction lists the rules of --drop-column and --mask-column. A `start` record carries them, and a task
// stores them to notice a rule that is left out later.
struct Redaction {
  std::vector<std::string> dropped;  // Each is a ColumnPattern.
  std::vector<std::string> masked;
  std::string key_id;  // A hash that tells one mask key from another without revealing it.

  bool operator==(const Redaction&) const = default;

  // Adds the members that are not empty to an open JSON object.
  void write_fields(sys::JsonWriter& json) const;
  static Redaction from_fields(const Json& object);
};

}  // namespace millrace::changes
