#pragma once

#include <span>
#include <string>
#include <string_view>

#include "batch/command/data_flow.hpp"

namespace millrace::batch {

// A shell script with one element for each byte. Placeholder n is stored as kFirstPlaceholder + n.
using Script = std::u32string;
using Text = std::u32string_view;
inline constexpr char32_t kFirstPlaceholder = 0x100;

// Marks the place in a word's value of an expansion whose result is unknown until it runs. A variable's name
// follows it.
inline constexpr char32_t kExpansion = 1;

inline bool is_placeholder(char32_t c) { return c >= kFirstPlaceholder; }
inline bool is_among(char32_t c, Text set) { return set.find(c) != Text::npos; }

inline bool is_name_character(char32_t c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_';
}

inline bool is_short_option(Text word) { return word.starts_with('-') && !word.starts_with(U"--"); }
inline bool is_lone_placeholder(Text word) { return word.size() == 1 && is_placeholder(word.front()); }

// Whether `word` is one of the space-separated words of `list`.
bool is_listed(Text word, Text list);

bool is_number(Text text);
bool is_name(Text text);
bool has_placeholder(Text text);

// Whether it holds neither a placeholder nor an expansion.
bool is_literal(Text text);

// The name characters that `text` starts with.
Text leading_name(Text text);

Script widen(std::string_view bytes);
std::string narrow(Text text);

// One shell word of a command template, with what is known about its expansion. The analysis examines each
// command's words to find arguments that could run as code.
struct Word {
  Script value{};            // Without its quotes.
  TextOrigins expansions{};  // Where the text of its expansions comes from.
  bool splits = false;       // It has an expansion outside quotes, and so may become several words.
  bool globs = false;        // It has a wildcard or a list in braces outside quotes.
  bool computed = false;     // It has an expansion other than a variable's value or a number.
  bool is_list = false;      // It assigns an array, as name=(...) does.

  // For a word that starts with ${variable:-fallback}.
  Script variable{};
  Script fallback{};

  TextOrigins origins() const { return expansions + TextOrigins{.argument = has_placeholder(value)}; }

  // origins(), plus the variables that the word names, since arithmetic would evaluate those too.
  TextOrigins origins_and_names() const;
};

using Words = std::span<const Word>;

}  // namespace millrace::batch
