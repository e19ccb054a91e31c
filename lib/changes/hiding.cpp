#include "changes/hiding.hpp"

#include <algorithm>

#include "changes/codec/record_json.hpp"
#include "changes/column_pattern.hpp"

namespace millrace::changes {
namespace {

bool covers(const std::vector<std::string>& rules, const std::vector<std::string>& earlier) {
  const std::vector<ColumnPattern> patterns(rules.begin(), rules.end());
  return std::ranges::all_of(
      earlier, [&](const std::string& rule) { return ColumnPattern(rule).is_within(patterns); });
}

}  // namespace

void Hiding::write_fields(sys::JsonWriter& json) const {
  json.field_unless_empty("dropped", dropped).field_unless_empty("masked", masked);
  json.field_unless_empty("key_id", key_id);
}

Hiding Hiding::from_fields(const Json& object) {
  return {object["dropped"].texts(), object["masked"].texts(), object["key_id"].text};
}

bool Hiding::has_rules_of(const Hiding& earlier) const {
  return covers(dropped, earlier.dropped) && covers(masked, earlier.masked);
}

}  // namespace millrace::changes
