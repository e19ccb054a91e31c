#pragma once

#include <string>
#include <string_view>
#include <vector>

// How a value has to be written so that a shell takes it as data.
namespace millrace::batch {

enum class Quoting {
  word,              // Outside all quotes.
  guarded_word,      // The same where even a plain word could merge with its neighbour: $x{} or {}>file.
  command_word,      // The same where a plain word could be a keyword.
  single,            // '...'
  double_quoted,     // "..."
  guarded_double,    // "$x..."
  dollar_single,     // $'...'
  backticks,         // `...`
  quoted_backticks,  // "`...`"
  comment,
};

// As GNU parallel writes it, so that job logs and --dry-run agree with theirs.
std::string quote_word(std::string_view value);

std::string quote(std::string_view value, Quoting quoting);
bool is_reserved_word(std::string_view word);

// What surrounds a placeholder in a script.
struct Surroundings {
  std::vector<Quoting> layers{};  // Innermost first. Backticks and sh -c each add one.
  std::string refusal{};          // Why no quoting would do, if so.
  bool numbers_only = false;      // The shell evaluates what stands here, quoted or not.
  bool after_dollar = false;      // ${1} is the shell's own.

  // The word of the script that holds it, if that word can be repeated. Otherwise both are 0.
  std::size_t word_begin = 0;
  std::size_t word_end = 0;
};

// A script's bytes, with kFirstPlaceholder + n in place of placeholder n.
using Script = std::u32string;
inline constexpr char32_t kFirstPlaceholder = 0x100;

// One element for each placeholder.
std::vector<Surroundings> find_surroundings(const Script& script);

}  // namespace millrace::batch
