#include "changes/redaction.hpp"

#include "changes/codec/json.hpp"

namespace millrace::changes {

void Redaction::write_fields(sys::JsonWriter& json) const {
  json.field_unless_empty("dropped", dropped).field_unless_empty("masked", masked);
  json.field_unless_empty("key_id", key_id);
}

Redaction Redaction::from_fields(const Json& object) {
  return {object["dropped"].texts(), object["masked"].texts(), object["key_id"].text};
}

}  // namespace millrace::changes
