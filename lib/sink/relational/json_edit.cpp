#include "sink/relational/json_edit.hpp"

#include <algorithm>

#include "changes/record_json.hpp"
#include "sink/target.hpp"
#include "sys/text.hpp"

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

void print_string(std::string& out, std::string_view text) {
  constexpr std::string_view kEscaped = "\"\\\b\f\n\r\t";
  out += '"';
  for (const char c : text) {
    if (const std::size_t known = kEscaped.find(c); known != std::string_view::npos) {
      out.append(1, '\\').append(1, "\"\\bfnrt"[known]);
    } else if (static_cast<unsigned char>(c) < ' ') {
      out += fmt::format("\\u{:04x}", static_cast<int>(c));
    } else {
      out += c;
    }
  }
  out += '"';
}

void print(std::string& out, const Json& node) {
  const bool is_object = node.kind == Json::Kind::object;
  if (node.kind == Json::Kind::string) return print_string(out, node.text);
  if (!is_object && node.kind != Json::Kind::array) {
    out += node.is_null() ? "null" : node.text;
    return;
  }
  out += is_object ? '{' : '[';
  for (const Json& child : node.children) {
    if (&child != node.children.data()) out += ", ";
    if (is_object) print_string(out, child.name);
    print(out.append(is_object ? ": " : ""), child);
  }
  out += is_object ? '}' : ']';
}

// Members are kept by the length of their names, and then by their bytes.
auto member_place(Json& object, const std::string& name) {
  return std::ranges::partition_point(object.children, [&](const Json& member) {
    return member.name.size() != name.size() ? member.name.size() < name.size() : member.name < name;
  });
}

struct Step {
  bool is_member;
  std::string name;
  std::size_t index = 0;
};

[[noreturn]] void fail_path() { throw Rejected("its JSON lacks the path that the source changed"); }

// Takes .a, ."b c", [2] or [last-1] off the front of `path`, which leads on from `node`.
Step take_step(std::string_view& path, const Json& node) {
  std::size_t end = std::min(path.find_first_of(".[", 1), path.size());
  Step step{path[0] == '.', std::string(path.substr(1, end - 1))};
  if (path.starts_with(".\"")) {
    for (end = 2; end < path.size() && path[end] != '"'; ++end) end += path[end] == '\\' ? 1U : 0U;
    step.name = parse(path.substr(1, end++)).text;
  } else if (!step.is_member) {
    const std::string_view inside = path.substr(1, end - 2);
    const bool from_end = inside.starts_with("last");
    const auto number = sys::to_number<std::size_t>(inside == "last" ? "0" : inside.substr(from_end ? 5 : 0));
    if (!number || (from_end && *number >= node.children.size())) fail_path();
    step.index = from_end ? node.children.size() - 1 - *number : *number;
  }
  path.remove_prefix(std::min(end, path.size()));
  if (node.kind != (step.is_member ? Json::Kind::object : Json::Kind::array)) fail_path();
  return step;
}

void edit(Json& node, std::string_view path, std::string_view op, Json value) {
  if (path.empty()) {
    value.name = node.name;
    node = std::move(value);
    return;
  }
  const Step step = take_step(path, node);
  auto& children = node.children;
  const auto place =
      step.is_member ? member_place(node, step.name)
                     : children.begin() + static_cast<std::ptrdiff_t>(std::min(step.index, children.size()));
  const bool exists = place != children.end() && (!step.is_member || place->name == step.name);
  if (path.empty() && op == "insert" && !(exists && step.is_member)) {
    value.name = step.is_member ? step.name : "";
    children.insert(place, std::move(value));
  } else if (!exists) {
    fail_path();
  } else if (path.empty() && op == "remove") {
    children.erase(place);
  } else {
    edit(*place, path, op, std::move(value));
  }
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
  if (node.kind != Json::Kind::object) return;
  for (Json& member : std::exchange(node.children, {})) {
    const auto place = member_place(node, member.name);
    if (place != node.children.end() && place->name == member.name) {
      *place = std::move(member);
    } else {
      node.children.insert(place, std::move(member));
    }
  }
}

std::string text_of(const Json& root) {
  std::string text;
  print(text, root);
  return text;
}

}  // namespace

std::string apply_json_diff(std::string_view document, std::string_view diff) {
  Json root = parse(document);
  const Json tagged = parse(diff);
  for (const Json& change : tagged["changes"].children) {
    const Json& value = change["value"];
    const std::string_view path = change["path"].text;
    if (!path.starts_with('$')) fail_path();
    edit(
        root, path.substr(1), change["op"].text,
        value.is_null() ? Json() : parse(value.kind == Json::Kind::object ? value["text"].text : value.text));
  }
  return text_of(root);
}

std::string normalize_json(std::string_view text) {
  Json root = parse(text);
  normalize(root);
  return text_of(root);
}

}  // namespace millrace::sink::rel
