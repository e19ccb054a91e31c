#include "changes/codec/json.hpp"

#include <simdjson.h>

#include "sys/error.hpp"
#include "sys/text/text.hpp"

namespace millrace::changes {
namespace {

namespace od = simdjson::ondemand;

Json scalar(std::string_view token) {
  token = sys::trim(token);
  if (token == "null") return {};
  const bool is_boolean = token == "true" || token == "false";
  if (!is_boolean && !is_number(token)) sys::fail("it is not JSON");
  return {is_boolean ? Json::Kind::boolean : Json::Kind::number, std::string(token), {}, {}};
}

Json build(od::value value, int depth) {
  const od::json_type type = value.type();
  if (depth > Json::kDeepest && (type == od::json_type::object || type == od::json_type::array)) {
    sys::fail("its JSON nests more than {} deep", Json::kDeepest);
  }
  Json node;
  switch (type) {
    case od::json_type::object:
      node.kind = Json::Kind::object;
      for (od::field member : value.get_object()) {
        const std::string_view name = member.unescaped_key();
        node.children.push_back(build(member.value(), depth + 1));
        node.children.back().name = name;
      }
      return node;
    case od::json_type::array:
      node.kind = Json::Kind::array;
      for (od::value element : value.get_array()) node.children.push_back(build(element, depth + 1));
      return node;
    case od::json_type::string:
      return {Json::Kind::string, std::string(value.get_string().value()), {}, {}};
    default:
      return scalar(value.raw_json_token());
  }
}

bool skip_digits(std::string_view& text) {
  std::size_t count = 0;
  while (count < text.size() && text[count] >= '0' && text[count] <= '9') ++count;
  text.remove_prefix(count);
  return count > 0;
}

bool skip_one_of(std::string_view& text, char one, char other) {
  if (text.empty() || (text[0] != one && text[0] != other)) return false;
  text.remove_prefix(1);
  return true;
}

}  // namespace

Json Json::parse(std::string_view document) {
  // simdjson reads a scalar at the root differently, so the document is wrapped in an array.
  std::string wrapped;
  wrapped.reserve(document.size() + 2 + simdjson::SIMDJSON_PADDING);
  wrapped.append("[").append(document).append("]");
  try {
    od::parser parser;
    od::document root = parser.iterate(wrapped.data(), wrapped.size(), wrapped.capacity());
    Json list = build(root.get_value(), 0);
    const bool goes_on = root.current_location().error() == simdjson::SUCCESS;
    if (list.children.size() != 1 || goes_on) sys::fail("it is not one JSON value");
    return std::move(list.children[0]);
  } catch (const simdjson::simdjson_error& error) {
    if (error.error() == simdjson::MEMALLOC) throw std::bad_alloc();
    sys::fail("it is not JSON");
  }
}

const Json& Json::operator[](std::string_view member) const {
  static const Json missing;
  for (const Json& child : children) {
    if (child.name == member) return child;
  }
  return missing;
}

Json& Json::member(std::string_view member_name) {
  const auto found = std::ranges::find(children, member_name, &Json::name);
  return found != children.end() ? *found : children.emplace_back(Json{{}, "", std::string(member_name), {}});
}

void Json::set(std::string_view member_name, Json value) {
  value.name = member_name;
  member(member_name) = std::move(value);
}

const std::string& Json::required(std::string_view member) const {
  const std::string& found = (*this)[member].text;
  if (found.empty()) sys::fail("it has no \"{}\"", member);
  return found;
}

std::vector<std::string> Json::texts() const {
  std::vector<std::string> all;
  for (const Json& child : children) all.push_back(child.text);
  return all;
}

bool is_number(std::string_view text) {
  skip_one_of(text, '-', '-');
  if (!skip_one_of(text, '0', '0') && !skip_digits(text)) return false;
  if (skip_one_of(text, '.', '.') && !skip_digits(text)) return false;
  if (skip_one_of(text, 'e', 'E')) {
    skip_one_of(text, '+', '-');
    if (!skip_digits(text)) return false;
  }
  return text.empty();
}

}  // namespace millrace::changes
