#include "batch/command/quoting.hpp"

#include <algorithm>

namespace millrace::batch {
namespace {

bool needs_no_quotes(std::string_view value) {
  return !value.empty() && std::ranges::all_of(value, [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '-' && c <= '9') || c == '_' || c == '+';
  });
}

std::string within_single_quotes(std::string_view value) {
  std::string text;
  for (std::size_t at = 0; at < value.size();) {
    const std::size_t first = std::min(value.find('\'', at), value.size());
    const std::size_t last = std::min(value.find_first_not_of('\'', first), value.size());
    text += value.substr(at, first - at);
    if (last > first) text.append("'\"").append(last - first, '\'').append("\"'");
    at = last;
  }
  return text;
}

std::string in_quotes(std::string_view value) {
  const std::string text = "'" + within_single_quotes(value) + "'";
  const std::size_t first = value.starts_with('\'') ? 2 : 0;
  return text.substr(first, text.size() - first - (value.ends_with('\'') ? 2 : 0));
}

std::string with_backslashes(std::string_view value, std::string_view special) {
  std::string text;
  for (const char c : value) {
    if (special.find(c) != std::string_view::npos) text += '\\';
    text += c;
  }
  return text;
}

}  // namespace

bool is_reserved_word(std::string_view word) {
  constexpr std::string_view kWords[] = {"case",   "coproc", "do",   "done",     "elif", "else",
                                         "esac",   "fi",     "for",  "function", "if",   "in",
                                         "select", "then",   "time", "until",    "while"};
  return std::ranges::find(kWords, word) != std::end(kWords);
}

std::string quote_word(std::string_view value) {
  return needs_no_quotes(value) ? std::string(value) : in_quotes(value);
}

// Inside double quotes, the value closes them and uses single quotes, in which no byte is special in any
// shell or locale.
std::string quote(std::string_view value, Quoting quoting) {
  switch (quoting) {
    case Quoting::word:
      return quote_word(value);
    case Quoting::command_word:
      return is_reserved_word(value) ? in_quotes(value) : quote_word(value);
    case Quoting::guarded_word:
      return in_quotes(value);
    case Quoting::single:
      return within_single_quotes(value);
    case Quoting::double_quoted:
      if (needs_no_quotes(value)) return std::string(value);
      [[fallthrough]];
    case Quoting::guarded_double:
      return '"' + in_quotes(value) + '"';
    case Quoting::dollar_single:
      return '\'' + in_quotes(value) + "$'";
    case Quoting::backticks:
      return with_backslashes(value, "\\`$");
    case Quoting::quoted_backticks:
      return with_backslashes(value, "\\`$\"");
    case Quoting::comment:
      break;
  }
  std::string one_line(value);
  std::ranges::replace(one_line, '\n', ' ');
  return one_line;
}

}  // namespace millrace::batch
