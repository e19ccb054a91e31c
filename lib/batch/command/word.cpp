#include "batch/command/word.hpp"

#include <algorithm>

namespace millrace::batch {

bool is_listed(Text word, Text list) {
  for (std::size_t begin = 0; begin < list.size();) {
    const std::size_t end = std::min(list.find(' ', begin), list.size());
    if (list.substr(begin, end - begin) == word) return true;
    begin = end + 1;
  }
  return false;
}

bool is_number(Text text) { return !text.empty() && text.find_first_not_of(U"0123456789") == Text::npos; }

bool is_name(Text text) {
  return !text.empty() && !is_number(text.substr(0, 1)) && std::ranges::all_of(text, is_name_character);
}

bool has_placeholder(Text text) { return std::ranges::any_of(text, is_placeholder); }
bool is_literal(Text text) { return !has_placeholder(text) && !is_among(kExpansion, text); }
Text leading_name(Text text) { return {text.begin(), std::ranges::find_if_not(text, is_name_character)}; }

Script widen(std::string_view bytes) {
  Script text;
  for (const char c : bytes) text += static_cast<unsigned char>(c);
  return text;
}

std::string narrow(Text text) {
  std::string bytes;
  for (const char32_t c : text)
    bytes += is_placeholder(c) ? '?' : c == kExpansion ? '$' : static_cast<char>(c);
  return bytes;
}

TextOrigins Word::origins_and_names() const {
  TextOrigins all = origins();
  for (std::size_t at = 0; at < value.size(); ++at) {
    const Text name = leading_name(Text(value).substr(at));
    if (is_name(name)) all.variables.emplace(name);
    at += name.size();
  }
  return all;
}

}  // namespace millrace::batch
