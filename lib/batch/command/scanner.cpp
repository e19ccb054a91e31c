// Follows a shell's reading of a script just far enough to tell what surrounds each placeholder. Where it
// cannot be sure of that, it refuses.

#include "batch/command/scanner.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include "sys/error.hpp"

namespace millrace::batch {
namespace {

using Text = std::u32string_view;
using Words = std::span<const Script>;

constexpr char32_t kEnd = 0;
constexpr char32_t kExpansion = '_';  // Stands in a word's value for what only the shell will know.

bool is_placeholder(char32_t c) { return c >= kFirstPlaceholder; }
bool is_among(char32_t c, Text set) { return set.find(c) != Text::npos; }
bool is_among(Text word, std::initializer_list<Text> set) {
  return std::ranges::find(set, word) != set.end();
}
bool ends_word(char32_t c) { return c == kEnd || is_among(c, U" \t\n;&|()<>"); }

bool is_name_character(char32_t c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_';
}

bool is_number(Text word) { return !word.empty() && word.find_first_not_of(U"0123456789") == Text::npos; }
Text program_name(Text word) { return word.substr(word.rfind('/') + 1); }

// $SHELL and $BASH are here with kExpansion for their dollar signs.
bool is_shell(Text word) {
  return is_among(program_name(word), {U"sh", U"bash", U"dash", U"ksh", U"ksh93", U"zsh", U"ash", U"mksh",
                                       U"yash", U"_SHELL", U"_BASH"});
}

// These pass the value of their -c to a shell, wherever that option stands.
bool wraps_shell(Text word) { return is_among(program_name(word), {U"su", U"runuser", U"flock"}); }

// name[...]=value, or [...]=value as in an array, up to the end of the subscript. Otherwise nothing.
Text assigned_element(Text word) {
  const auto in_name = [](char32_t c) { return is_name_character(c) || is_placeholder(c); };
  const std::size_t end = std::min(word.find(U"]="), word.find(U"]+="));
  return end != Text::npos && *std::ranges::find_if_not(word, in_name) == '[' ? word.substr(0, end) : Text();
}

// What follows one of these may be the name of a command.
bool precedes_command(Text word) {
  const auto name =
      static_cast<std::size_t>(std::ranges::find_if_not(word, is_name_character) - word.begin());
  return (name > 0 && is_among(word.substr(name, 1), {U"=", U"["})) ||
         is_among(word, {U"if", U"then", U"elif", U"else", U"while", U"until", U"do", U"!", U"{", U"time",
                         U"command", U"builtin", U"coproc", U"-p", U"--"});
}

// Each of a shell's options may name a shell too, whose own are then read again.
void require_few_options(std::size_t count) {
  constexpr std::size_t kMost = 100;
  if (count > kMost) sys::fail_usage("the template gives a shell more than {} words of options", kMost);
}

// Counts one level for as long as it lives.
class Level {
 public:
  static constexpr int kDeepest = 100;

  explicit Level(int& nesting) : nesting_(nesting) {
    if (nesting_ > kDeepest) sys::fail_usage("the template nests more than {} deep", kDeepest);
    ++nesting_;
  }
  Level(const Level&) = delete;
  ~Level() { --nesting_; }

 private:
  int& nesting_;
};

class Scanner {
 public:
  Scanner(Text text, std::vector<Surroundings>& found, int nesting = 0)
      : text_(text), found_(found), is_outermost_(nesting == 0), nesting_(nesting) {}

  // Up to the end, or past the parenthesis that closes a substitution.
  void scan_commands(bool in_substitution = false) {
    const Level level(nesting_);
    std::vector<Script> words;
    std::size_t prefixes = 0;  // How many of the first words precede a command.
    for (int depth = 0; peek() != kEnd;) {
      if (take(U"\\\n") || take(U" ") || take(U"\t")) continue;
      if (peek() == '#') {
        scan_comment();
      } else if (!ends_word(peek())) {
        if (words.empty()) prefixes = 0;
        while (prefixes < words.size() && precedes_command(words[prefixes])) ++prefixes;
        words.push_back(scan_word(prefixes == words.size()));
        if (in_substitution && words.back() == U"case") give_up("it follows a case statement inside $(...)");
        if (is_number(words.back()) && is_among(peek(), U"<>")) words.pop_back();  // The 2 of 2>file.
        if (words.size() == 2 && words.front() == U"function") words.clear();
      } else if (peek() == '<' || peek() == '>') {
        scan_redirection();
      } else if (take(U"((")) {
        scan_arithmetic('(', ')', 2);
      } else {
        judge_command(std::exchange(words, {}));
        const char32_t separator = text_[at_++];
        if (separator == '\n' && expects_document_) give_up("it stands in or after a here-document");
        if (separator == '(') ++depth;
        if (separator == ')' && --depth < 0 && in_substitution) return;
      }
    }
    judge_command(words);
  }

 private:
  char32_t peek() const { return at_ < text_.size() ? text_[at_] : kEnd; }
  Surroundings& around(char32_t placeholder) { return found_[placeholder - kFirstPlaceholder]; }

  bool take(Text expected) {
    if (!text_.substr(at_).starts_with(expected)) return false;
    at_ += expected.size();
    return true;
  }

  void refuse(Text part, std::string_view why) {
    for (const char32_t c : part) {
      if (is_placeholder(c) && around(c).refusal.empty()) around(c).refusal = why;
    }
  }

  void allow_only_numbers(Text part) {
    for (const char32_t c : part) {
      if (is_placeholder(c)) around(c).numbers_only = true;
    }
  }

  void give_up(std::string_view why) { refuse(text_.substr(at_), why); }

  void add_layer(char32_t c, Quoting quoting) {
    if (is_placeholder(c)) around(c).layers.insert(around(c).layers.begin(), quoting);
  }

  // Moves one character into a word's value.
  void keep(Script& value, Quoting quoting) {
    add_layer(peek(), quoting);
    value += text_[at_++];
  }

  // Whether the text so far ends in $name, which a plain value would lengthen.
  bool follows_variable() const {
    std::size_t start = at_;
    while (start > 0 && (is_name_character(text_[start - 1]) || is_placeholder(text_[start - 1]))) --start;
    return start > 0 && text_[start - 1] == '$';
  }

  void scan_comment() {
    while (peek() != kEnd && peek() != '\n') add_layer(text_[at_++], Quoting::comment);
  }

  void scan_redirection() {
    const bool document = !take(U"<<<") && take(U"<<");
    const bool duplicates = !document && (take(U">&") || take(U"<&"));
    while (is_among(peek(), U"<> \t") || (peek() == '|' && text_[at_ - 1] == '>')) ++at_;
    if (take(U"(")) return scan_commands(true);
    const Script target = scan_word(false);
    if (document) refuse(target, "it ends a here-document");
    if (duplicates) allow_only_numbers(target);  // bash expands the word after >& twice.
    expects_document_ |= document;
  }

  // Returns the word without its quotes.
  Script scan_word(bool may_be_command) {
    const std::size_t begin = at_;
    Script value;
    while (!ends_word(peek())) {
      if (take(U"'")) {
        while (peek() != kEnd && !take(U"'")) keep(value, Quoting::single);
      } else if (take(U"\"")) {
        scan_double_quotes(value);
      } else if (take(U"$'")) {
        scan_dollar_quotes(value);
      } else if (take(U"\\")) {
        scan_escaped(value);
      } else if (!scan_expansion(value, Quoting::backticks)) {
        keep(value, is_placeholder(peek()) ? quoting_of_bare(begin, may_be_command) : Quoting::word);
      }
    }
    for (const char32_t c : value) {
      if (!is_placeholder(c) || !is_outermost_) continue;
      around(c).word_begin = begin;
      around(c).word_end = at_;
    }
    allow_only_numbers(assigned_element(value));  // A subscript is arithmetic.
    return value;
  }

  Quoting quoting_of_bare(std::size_t word_begin, bool may_be_command) const {
    const Text before = text_.substr(word_begin, at_ - word_begin);
    const Text after(text_.begin() + at_, std::find_if(text_.begin() + at_, text_.end(), ends_word));
    const bool before_redirection = is_among(text_.substr(at_ + after.size(), 1), {U"<", U">"});
    const bool in_user_name = before.starts_with('~') && !is_among('/', before);
    const bool in_variable_name = may_be_command && !is_among('=', before) && is_among('=', after);
    const bool fills_braces = before.ends_with('{') && after.substr(1).starts_with('}');
    if (follows_variable() || before_redirection || in_user_name || in_variable_name || fills_braces) {
      return Quoting::guarded_word;
    }
    return may_be_command ? Quoting::command_word : Quoting::word;
  }

  void scan_escaped(Script& value) {
    refuse(text_.substr(at_, 1), "it follows a backslash");
    if (peek() != kEnd && !take(U"\n")) keep(value, Quoting::word);
  }

  void scan_double_quotes(Script& value) {
    while (peek() != kEnd && !take(U"\"")) {
      if (take(U"\\")) {
        if (!is_among(peek(), U"$`\"\\\n")) value += '\\';
        scan_escaped(value);
      } else if (!scan_expansion(value, Quoting::quoted_backticks)) {
        const bool guarded = is_placeholder(peek()) && follows_variable();
        keep(value, guarded ? Quoting::guarded_double : Quoting::double_quoted);
      }
    }
  }

  void scan_dollar_quotes(Script& value) {
    while (peek() != kEnd && !take(U"'")) {
      if (take(U"\\")) {
        if (peek() == '\'') give_up("it follows \\' inside $'...', which shells read differently");
        value += '\\';
        scan_escaped(value);
      } else {
        keep(value, Quoting::dollar_single);
      }
    }
  }

  bool scan_expansion(Script& value, Quoting backticks) {
    if (take(U"${SHELL}") || take(U"${BASH}")) {
      value += U"_SHELL";
      return true;
    }
    if (take(U"`")) {
      scan_backticks(backticks);
    } else if (take(U"$((")) {
      scan_arithmetic('(', ')', 2);
    } else if (take(U"$[")) {
      scan_arithmetic('[', ']', 1);
    } else if (take(U"$(")) {
      scan_commands(true);
    } else if (take(U"${")) {
      scan_parameter(backticks);
    } else if (take(U"$")) {
      if (is_placeholder(peek())) around(text_[at_++]).after_dollar = true;
      if (is_among(peek(), U"$#")) ++at_;
    } else {
      return false;
    }
    value += kExpansion;
    return true;
  }

  void scan_backticks(Quoting quoting) {
    Script inner;
    while (peek() != kEnd && !take(U"`")) {
      if (take(U"\\")) {
        const bool removed = is_among(peek(), quoting == Quoting::backticks ? U"$`\\" : U"$`\\\"");
        if (!removed && peek() != '\n') inner += '\\';
        scan_escaped(inner);
      } else {
        keep(inner, quoting);
      }
    }
    Scanner(inner, found_, nesting_).scan_commands();
  }

  void scan_arithmetic(char32_t opening, char32_t closing, int depth) {
    const Level level(nesting_);
    Script value;
    while (peek() != kEnd && depth > 0) {
      if (scan_expansion(value, Quoting::backticks)) continue;
      if (is_among(peek(), U"'\\")) give_up("it follows a quote inside arithmetic");
      depth += peek() == opening ? 1 : peek() == closing ? -1 : 0;
      value += text_[at_++];
    }
    allow_only_numbers(value);
  }

  // Quotes within ${...} mean different things by operator, by shell, and inside double quotes.
  void scan_parameter(Quoting backticks) {
    const Level level(nesting_);
    const std::size_t begin = at_;
    Script ignored;
    while (peek() != kEnd && !take(U"}")) {
      if (peek() == '\'') give_up("it follows a single quote inside ${...}");
      if (take(U"\"")) {
        scan_double_quotes(ignored);
      } else if (take(U"\\")) {
        scan_escaped(ignored);
      } else if (!scan_expansion(ignored, backticks)) {
        ++at_;
      }
    }
    refuse(text_.substr(begin, at_ - begin), "it stands inside ${...}");
  }

  // Some commands read their arguments as code.
  void judge_command(Words words) {
    const auto name = std::ranges::find_if_not(words, precedes_command);
    if (name == words.end()) return;
    in_test_ |= *name == U"[[";
    for (auto word = name; word != words.end(); ++word) {
      const bool is_first_operand = word == name + 1 || (word - name == 2 && name[1] == U"--");
      if (*name == U"eval" || (*name == U"trap" && is_first_operand))
        refuse(*word, "eval or trap would run it");
      if (*name == U"let") allow_only_numbers(*word);
      if (in_test_ && is_among(*word, {U"-eq", U"-ne", U"-lt", U"-le", U"-gt", U"-ge", U"-v"})) {
        if (word != name) allow_only_numbers(word[-1]);
        if (word + 1 != words.end()) allow_only_numbers(word[1]);
      }
      in_test_ &= *word != U"]]";
      if (is_shell(*word)) scan_script_among({word + 1, words.end()});
      if (wraps_shell(*word)) scan_wrapped_script_among({word + 1, words.end()});
    }
  }

  void scan_script_among(Words arguments) {
    bool takes_script = false;
    for (std::size_t n = 0; n < arguments.size(); ++n) {
      require_few_options(n);
      const Script& word = arguments[n];
      if (word.starts_with('-') || word.starts_with('+')) {
        takes_script |= !word.starts_with(U"--") && is_among('c', word);
        if (!word.starts_with(U"--") && is_among(word.back(), U"oO")) ++n;
        continue;
      }
      if (takes_script) scan_script(word);
      return;
    }
  }

  // Only one operand, the user or the file, comes before the wrapper's own -c. After a second one, as in
  // flock FILE gzip -c {}, it is another program's.
  void scan_wrapped_script_among(Words arguments) {
    int operands = 0;
    for (std::size_t n = 0; n + 1 < arguments.size() && operands < 2; ++n) {
      require_few_options(n);
      const Script& word = arguments[n];
      const bool is_short_option = word.starts_with('-') && !word.starts_with(U"--");
      if (word == U"--command" || (is_short_option && word.ends_with('c')))
        return scan_script(arguments[n + 1]);
      const bool is_options_value =
          n > 0 && arguments[n - 1].starts_with('-') && (is_number(word) || is_shell(word));
      if (!word.starts_with('-') && !is_options_value) ++operands;
    }
  }

  // It is read a second time. One that is nothing but a placeholder is meant to be code.
  void scan_script(const Script& script) {
    if (script.size() == 1 || std::ranges::none_of(script, is_placeholder)) return;
    if (std::ranges::count(scripts_, script) > 0) return;
    scripts_.push_back(script);
    for (const char32_t c : script) {
      if (!is_placeholder(c)) continue;
      around(c).word_begin = around(c).word_end = 0;
      if (around(c).layers.front() == Quoting::dollar_single) refuse(script, "its script is in $'...'");
    }
    Scanner(script, found_, nesting_).scan_commands();
  }

  Text text_;
  std::vector<Surroundings>& found_;
  bool is_outermost_;
  int nesting_;
  std::size_t at_ = 0;
  std::vector<Script> scripts_;  // Already scanned: su -s /bin/sh -c leads to one in two ways.
  bool expects_document_ = false;
  bool in_test_ = false;  // Between [[ and ]], where && and || do not end the command.
};

}  // namespace

std::vector<Surroundings> find_surroundings(const Script& script) {
  std::vector<Surroundings> found(static_cast<std::size_t>(std::ranges::count_if(script, is_placeholder)));
  Scanner(script, found).scan_commands();
  return found;
}

}  // namespace millrace::batch
