#pragma once

#include <string>
#include <string_view>

// The kind of quotes around a placeholder, which decides how a value must be written there to stay data.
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

}  // namespace millrace::batch
