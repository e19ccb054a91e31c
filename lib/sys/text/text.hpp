#pragma once

#include <charconv>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// Small functions on text. None depends on the locale, and only ASCII letters have case.
namespace millrace::sys {

inline constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

std::string to_lower(std::string_view text);
bool equal_ignoring_case(std::string_view a, std::string_view b);

// Whether `text` has only lower-case letters, digits and underscores, if anything.
bool is_lower_case_word(std::string_view text);

// Removes spaces, tabs and line ends from both ends.
std::string_view trim(std::string_view text);

// Returns one more part than there are separators, so empty text gives one empty part.
std::vector<std::string_view> split(std::string_view text, char separator);
std::string join(std::span<const std::string> parts, std::string_view separator);

// Puts `text` between two `mark`s and doubles each `mark` inside it, as SQL quotes a name.
std::string enclose(std::string_view text, char mark);

// Quotes `word` for a Bourne shell, unless it has no special character.
std::string shell_quote(std::string_view word);

// Returns nothing unless all of `text` is a number that fits in Number.
template <typename Number>
std::optional<Number> to_number(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

// A floating-point number gets the shortest form that reads back the same.
template <typename Number>
void append_number(std::string& out, Number number) {
  char digits[32];
  const char* end = std::to_chars(digits, digits + sizeof digits, number).ptr;
  out.append(digits, static_cast<std::size_t>(end - digits));
}

}  // namespace millrace::sys
