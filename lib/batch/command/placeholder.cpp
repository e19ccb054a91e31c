#include "batch/command/placeholder.hpp"

#include <algorithm>
#include <cctype>
#include <optional>
#include <utility>

#include "sys/error.hpp"
#include "sys/text/text.hpp"

namespace millrace::batch {
namespace {

using Kind = Placeholder::Kind;
using Part = Placeholder::Part;

constexpr std::pair<std::string_view, Part> kSuffixes[] = {{"", Part::whole},
                                                           {"//", Part::directory},
                                                           {"/.", Part::stem},
                                                           {"/", Part::file_name},
                                                           {".", Part::without_extension}};

std::string_view directory_of(std::string_view path) {
  const std::size_t slash = path.rfind('/', path.find_last_not_of('/'));
  if (slash == std::string::npos) return ".";
  const std::size_t last = path.find_last_not_of('/', slash);
  return last == std::string::npos ? "/" : path.substr(0, last + 1);
}

std::string_view part_of(std::string_view path, Part part) {
  if (part == Part::directory) return directory_of(path);
  if (part == Part::file_name || part == Part::stem) path.remove_prefix(path.rfind('/') + 1);
  if (part == Part::whole || part == Part::file_name) return path;
  const std::size_t dot = path.find_last_of("./");
  return dot != std::string::npos && path[dot] == '.' ? path.substr(0, dot) : path;
}

// An exact match wins over one in another letter case.
std::optional<int> position_named(std::string_view name, Arguments columns) {
  if (name.empty()) return 0;
  for (const bool exact : {true, false}) {
    const auto matches = [&](const std::string& column) {
      return exact ? column == name : sys::equal_ignoring_case(column, name);
    };
    const auto found = std::ranges::find_if(columns, matches);
    if (found == columns.end()) continue;
    if (std::any_of(found + 1, columns.end(), matches))
      sys::fail("the header has two columns named {}", name);
    return static_cast<int>(found - columns.begin()) + 1;
  }
  return sys::to_number<int>(name);
}

bool looks_like_name(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '-' || c >= 0x80;
  });
}

// {= ... =} and {2= ... =}, which may hold braces of their own.
void refuse_perl_expression(std::string_view text) {
  for (std::size_t brace = text.find('{'); brace != std::string::npos; brace = text.find('{', brace + 1)) {
    const std::size_t start = text.find_first_not_of("-0123456789", brace + 1);
    if (start == std::string::npos || text[start] != '=') continue;
    const std::size_t end = text.find("=}", start + 1);
    if (end == std::string::npos) return;
    sys::fail_usage(
        "{}: Perl expressions are not supported: use the shell, as in arg={{}}; echo \"${{arg/a/b}}\"",
        text.substr(brace, end + 2 - brace));
  }
}

std::optional<Placeholder> recognise(std::string_view inside, Arguments columns) {
  if (inside == "#") return Placeholder{Kind::seq};
  if (inside == "%") return Placeholder{Kind::slot};
  std::optional<Placeholder> unknown;
  for (const auto& [suffix, part] : kSuffixes) {
    if (!inside.ends_with(suffix)) continue;
    const std::string_view name = inside.substr(0, inside.size() - suffix.size());
    if (const auto position = position_named(name, columns))
      return Placeholder{Kind::arguments, part, *position};
    if (!columns.empty() && looks_like_name(name)) unknown = Placeholder{Kind::unknown_name};
  }
  return unknown;
}

}  // namespace

std::vector<std::string> Placeholder::values(Arguments arguments, std::uint64_t seq, unsigned slot) const {
  if (kind == Kind::unknown_name) return {spelling};
  if (kind != Kind::arguments) return {std::to_string(kind == Kind::seq ? seq : slot)};
  if (position != 0) {
    const auto index =
        static_cast<std::size_t>(position > 0 ? position - 1 : std::ssize(arguments) + position);
    arguments = index < arguments.size() ? arguments.subspan(index, 1) : Arguments{};
  }
  std::vector<std::string> parts;
  for (const std::string& argument : arguments) parts.emplace_back(part_of(argument, part));
  return parts;
}

PlaceholderText PlaceholderText::parse(std::string_view text, Arguments column_names) {
  refuse_perl_expression(text);
  PlaceholderText pattern;
  while (!text.empty()) {
    const std::size_t close = text.front() == '{' ? text.find_first_of("{}", 1) : std::string::npos;
    const bool braced = close != std::string::npos && text[close] == '}';
    if (auto placeholder = braced ? recognise(text.substr(1, close - 1), column_names) : std::nullopt) {
      placeholder->spelling = text.substr(0, close + 1);
      pattern.placeholders.push_back(std::move(*placeholder));
      pattern.literals.emplace_back();
      text.remove_prefix(close + 1);
    } else {
      pattern.literals.back() += text.front();
      text.remove_prefix(1);
    }
  }
  return pattern;
}

}  // namespace millrace::batch
