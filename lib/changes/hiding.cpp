#include "changes/hiding.hpp"

#include <algorithm>

#include "changes/codec/record_json.hpp"
#include "changes/column_pattern.hpp"
#include "sys/text/encoding.hpp"

namespace millrace::changes {
namespace {

void append_list(std::string& out, std::string_view opening, const std::vector<std::string>& texts) {
  for (const std::string& text : texts)
    sys::append_json_string(out += &text == texts.data() ? opening : ",", text);
  if (!texts.empty()) out += ']';
}

bool covers(const std::vector<std::string>& rules, const std::vector<std::string>& earlier) {
  const std::vector<ColumnPattern> patterns(rules.begin(), rules.end());
  return std::ranges::all_of(
      earlier, [&](const std::string& rule) { return ColumnPattern(rule).is_within(patterns); });
}

}  // namespace

void Hiding::append_fields(std::string& out) const {
  append_list(out, R"(,"dropped":[)", dropped);
  append_list(out, R"(,"masked":[)", masked);
  if (!key_id.empty()) sys::append_json_string(out += R"(,"key_id":)", key_id);
}

Hiding Hiding::from_fields(const Json& object) {
  return {object["dropped"].texts(), object["masked"].texts(), object["key_id"].text};
}

bool Hiding::has_rules_of(const Hiding& earlier) const {
  return covers(dropped, earlier.dropped) && covers(masked, earlier.masked);
}

}  // namespace millrace::changes
