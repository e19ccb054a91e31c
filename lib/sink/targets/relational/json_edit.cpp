#include "sink/targets/relational/json_edit.hpp"

#include <algorithm>

#include "changes/codec/json_document.hpp"
#include "sink/target.hpp"
#include "sys/text/text.hpp"

namespace millrace::sink::rel {
namespace {

using changes::Json;

constexpr std::size_t kExactDigits = 15;

Json parse(std::string_view text) {
  try {
    return Json::parse(text);
  } catch (const sys::Error& error) {
    throw Rejected(std::string("it is no JSON: ") + error.what());
  }
}

// MySQL sorts members by the length of their names and then by their bytes. Of equal names it keeps the last.
void sort_members(std::vector<Json>& members) {
  std::ranges::reverse(members);
  std::ranges::stable_sort(members, {}, [](const Json& member) {
    return std::pair(member.name.size(), std::string_view(member.name));
  });
  members.erase(std::ranges::unique(members, {}, &Json::name).begin(), members.end());
}

// A number with a point becomes a double, which prints as it was typed only if it is short and plain.
void normalize_number(std::string& number) {
  if (number != "-0" && (sys::to_number<std::int64_t>(number) || sys::to_number<std::uint64_t>(number)))
    return;
  if (number.size() > kExactDigits || number.find('.') == std::string::npos ||
      number.find_first_of("eE") != std::string::npos) {
    throw Rejected("the source reads the JSON number " + number + " in its own way");
  }
  while (number.ends_with('0') && !number.ends_with(".0")) number.pop_back();
}

void normalize(Json& node) {
  if (node.kind == Json::Kind::number) normalize_number(node.text);
  for (Json& child : node.children) normalize(child);
  if (node.kind == Json::Kind::object) sort_members(node.children);
}

std::string text_of(const Json& root) {
  std::string text;
  changes::append_document(text, root);
  return text;
}

}  // namespace

std::string apply_json_diff(std::string_view document, std::string_view diff) {
  const changes::Value before(changes::Value::Kind::text, document);
  const changes::Value after(changes::Value::Kind::json_diff, diff);
  changes::Record change;
  change.before = {&before, 1};
  try {
    return text_of(changes::document_in({&after, 1}, 0, change));
  } catch (const sys::Error& error) {
    throw Rejected(error.what());
  }
}

std::string normalize_json(std::string_view text) {
  Json root = parse(text);
  normalize(root);
  return text_of(root);
}

}  // namespace millrace::sink::rel
