#include "batch/command/xargs_words.hpp"

#include <algorithm>
#include <cctype>
#include <utility>

#include "batch/command/placeholder.hpp"
#include "batch/command/word.hpp"
#include "sys/error.hpp"
#include "sys/text/text.hpp"

namespace millrace::batch {
namespace {

bool has_any(std::string_view text, std::string_view characters) {
  return text.find_first_of(characters) != std::string::npos;
}

// Returns the characters of `word` that are outside quotes and substitutions. A backslash stays only where a
// program must have been meant to see it, as in \n or \. Returns nothing if a quote or substitution stays
// open.
std::optional<std::string> unquoted_characters(std::string_view word) {
  std::string bare;
  std::string closers;  // The characters that end the open quotes and substitutions, innermost last.
  for (std::size_t at = 0; at < word.size(); ++at) {
    const char c = word[at];
    const char next = at + 1 < word.size() ? word[at + 1] : '\0';
    if (closers.ends_with(c)) {
      closers.pop_back();
    } else if (closers.ends_with('\'')) {
      continue;
    } else if (c == '\\') {
      if (closers.empty() && (std::isalnum(static_cast<unsigned char>(next)) != 0 || next == '.')) bare += c;
      ++at;
    } else if (c == '$' && (next == '(' || next == '{')) {
      closers += word[++at] == '(' ? ')' : '}';
    } else if (c == '(' && closers.ends_with(')')) {
      closers += ')';
    } else if (c == '"' || c == '`' || (c == '\'' && !closers.ends_with('"'))) {
      closers += c;
    } else if (closers.empty()) {
      bare += c;
    }
  }
  return closers.empty() ? std::optional(bare) : std::nullopt;
}

// Whether the word shows that the user means the command as shell code, as '|', '>out' and 'echo {};' do.
bool has_shell_operator(std::string_view word, const std::string& placeholder) {
  word = sys::trim(word);
  if (word.starts_with("2>") || has_any(word.substr(0, 1), "|&;<>") || word.ends_with(';')) return true;
  return std::ranges::any_of(std::string_view(";|>"),
                             [&](char c) { return word.starts_with(placeholder + c); });
}

// Whether the word at `index` follows a shell and its -c.
bool is_shell_script(const std::vector<std::string>& words, std::size_t index) {
  const std::string& option = words[index - 1];
  if (!is_short_option(widen(option)) || !option.ends_with('c')) return false;
  while (index > 1 && words[index - 1].starts_with('-')) --index;
  const std::string& program = words[index - 1];
  return is_listed(widen(program.substr(program.rfind('/') + 1)), U"sh bash dash ash ksh zsh");
}

// Whether the word is several options, or an option and its value, as from a variable in quotes: "-9 -k",
// "-n 5". A program cannot read that as one word, unless it is like -H'Accept: text' or -d' '.
bool is_list_of_options(std::string_view word) {
  const std::size_t space = word.find(' ');
  if (!word.starts_with('-') || space == word.npos || word.ends_with(' ')) return false;
  const std::string_view first = word.substr(0, space);
  return first.size() == 2 || word[space + 1] == '-' || (first.starts_with("--") && !has_any(first, "="));
}

// Whether the shell's reading of the word is of no use: it is a comment, JSON that loses its quotes, or has a
// parameter such as awk's $2, which is empty in a job. `bare` are its unquoted_characters().
bool is_useless_as_shell_code(std::string_view word, std::string_view bare) {
  const auto is_parameter = [](char sign, char digit) { return sign == '$' && digit >= '1' && digit <= '9'; };
  return word.starts_with('#') || word.starts_with("{\"") ||
         std::ranges::adjacent_find(bare, is_parameter) != bare.end();
}

// Whether the shell would change the word at `index` in a way that users of GNU parallel hardly ever intend.
bool is_misread(const std::vector<std::string>& words, std::size_t index, XargsLikeness likeness) {
  const std::string& word = words[index];
  const std::optional<std::string> bare = unquoted_characters(word);
  if (!bare) return !unquoted_characters(sys::join(words, " "));
  if (word.empty() || has_any(*bare, "\\") || is_useless_as_shell_code(word, *bare)) return true;
  if (likeness == XargsLikeness::replacing &&
      (*bare != word || has_any(word, "$*\t\n") || word.find("  ") != word.npos))
    return true;
  if (has_any(*bare, "|&;<>()")) return likeness >= XargsLikeness::likely;
  const bool is_name_pattern = is_listed(widen(words[index - 1]), U"-name -iname -path -ipath") ||
                               word.starts_with("--include=") || word.starts_with("--exclude=");
  if (is_name_pattern && has_any(*bare, "*?[")) return true;
  if (likeness != XargsLikeness::replacing && is_list_of_options(word)) return false;
  // These programs join their arguments again.
  return has_any(*bare, " \t\n") && !is_listed(widen(words.front()), U"echo /bin/echo ssh");
}

}  // namespace

XargsLikeness likeness_with_placeholders(const std::vector<std::string>& words, std::size_t arguments,
                                         XargsLikeness likeness) {
  if (likeness == XargsLikeness::none) return likeness;
  const PlaceholderText text = PlaceholderText::parse(sys::join(words, " "), {}, {});
  bool is_templated = false;
  const Placeholder* unfilled = nullptr;
  for (std::size_t n = 0; n < text.placeholders.size(); ++n) {
    const Placeholder& placeholder = text.placeholders[n];
    if (text.literals[n].ends_with('$')) continue;
    if (std::cmp_greater(placeholder.position, arguments)) unfilled = &placeholder;
    is_templated |= unfilled != &placeholder;
  }
  if (is_templated || unfilled == nullptr) return is_templated ? XargsLikeness::templated : likeness;
  sys::fail_usage(
      "{} stands for an argument that no job has, and is plain text to xargs: add -q -I @ before the "
      "command, and @ at its end",
      unfilled->spelling);
}

bool are_words_for_xargs(const std::vector<std::string>& words, const std::string& placeholder,
                         XargsLikeness likeness) {
  // xargs needs a program's name as the first word.
  if (words.size() < 2 || has_any(words.front(), " \t\n|&;<>()$`'\"=")) return false;
  bool is_shell_code = false;
  std::size_t split_script = 0;  // The index of a script for sh -c that the shell would split into words.
  for (std::size_t n = 1; n < words.size(); ++n) {
    const bool is_split =
        is_shell_script(words, n) && has_any(unquoted_characters(words[n]).value_or(""), " \t\n");
    if (is_split) split_script = n;
    const bool ends_find_command = words[n] == ";" && words.front() == "find";
    is_shell_code |= !is_split && !ends_find_command && has_shell_operator(words[n], placeholder);
  }
  // A script that starts with a quote may be quoted for a second reading, and be followed by more shell code.
  const bool starts_quoted = split_script != 0 && has_any(words[split_script].substr(0, 1), "'\"");
  if (likeness == XargsLikeness::none && starts_quoted) return false;
  if (likeness != XargsLikeness::none && split_script != 0 && !is_shell_code && !starts_quoted) return true;
  const bool may_be_for_xargs = !is_shell_code && likeness >= XargsLikeness::possible;
  for (std::size_t n = 1; n < words.size(); ++n) {
    if (n != split_script && (!may_be_for_xargs || !is_misread(words, n, likeness))) continue;
    sys::fail_usage(
        "the shell would read {} again, and not pass it on as one word as xargs does: add -q before the "
        "command, or, if it is shell code, put the whole command in one pair of quotes",
        sys::shell_quote(words[n]));
  }
  return false;
}

}  // namespace millrace::batch
