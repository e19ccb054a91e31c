// Follows a shell's reading of a script just far enough to tell what surrounds each placeholder, and where
// the text of each word comes from. Where it cannot be sure of that, it refuses.

#include "batch/command/scanner.hpp"

#include <algorithm>
#include <utility>

#include "batch/command/analysis.hpp"
#include "batch/command/shell.hpp"
#include "sys/error.hpp"

namespace millrace::batch {
namespace {

constexpr char32_t kEnd = 0;

bool ends_word(char32_t c) { return c == kEnd || is_among(c, U" \t\n;&|()<>"); }

// Counts one level of nesting while it lives, and refuses a template that nests too deeply.
class NestingGuard {
 public:
  static constexpr int kMaxDepth = 100;

  explicit NestingGuard(int& nesting) : nesting_(nesting) {
    if (nesting_ > kMaxDepth) sys::fail_usage("the template nests more than {} deep", kMaxDepth);
    ++nesting_;
  }
  NestingGuard(const NestingGuard&) = delete;
  ~NestingGuard() { --nesting_; }

 private:
  int& nesting_;
};

class Scanner {
 public:
  Scanner(Text text, ScriptAnalysis& analysis)
      : text_(text), analysis_(analysis), is_outermost_(analysis.nesting == 0) {}

  // Up to the end, or past the parenthesis that closes a substitution. Returns what the commands may print.
  TextOrigins scan_commands(bool in_substitution = false) {
    const NestingGuard level(analysis_.nesting);
    CommandList list;
    for (int depth = 0; peek() != kEnd;) {
      if (take(U"\\\n") || take(U" ") || take(U"\t")) continue;
      if (peek() == '#') {
        scan_comment();
      } else if (!ends_word(peek())) {
        scan_word_of(list);
        if (in_substitution && !list.words.empty() && list.words.back().value == U"case")
          give_up("it follows a case statement inside $(...)");
      } else if (peek() == '<' || peek() == '>' || text_.substr(at_).starts_with(U"&>")) {
        take(U"&");
        scan_redirection(list);
      } else if (take(U"((")) {
        scan_arithmetic('(', ')', 2);
        if (!list.in_conditional) end_command(list);
      } else {
        const char32_t separator = scan_separator(list);
        if (separator == '(') ++depth;
        if (separator == ')' && --depth < 0 && in_substitution) return list.output;
      }
    }
    end_command(list);
    return list.output;
  }

 private:
  struct CommandList {
    std::vector<Word> words;      // Of the current command.
    std::size_t prefixes = 0;     // How many of them precede its name.
    bool reads_file = false;      // It has a redirection, which alone prints the file in $(<file).
    bool in_conditional = false;  // Between [[ and ]], where && and || do not end the command.
    bool in_pattern = false;      // Before a ) of a case statement.
    TextOrigins typed_input;      // See ScriptAnalysis::typed_input.
    TextOrigins output;
  };

  struct HereDocument {
    Script delimiter;
    bool strips_tabs;
  };

  char32_t peek() const { return at_ < text_.size() ? text_[at_] : kEnd; }

  bool take(Text expected) {
    if (!text_.substr(at_).starts_with(expected)) return false;
    at_ += expected.size();
    return true;
  }

  void give_up(std::string_view why) {
    if (!std::exchange(has_given_up_, true)) analysis_.refuse(text_.substr(at_), why);
    analysis_.lose_track("the template has syntax that shells read in different ways");
  }

  void add_layer(char32_t c, Quoting quoting) {
    if (!is_placeholder(c)) return;
    std::vector<Quoting>& layers = analysis_.context(c).layers;
    layers.insert(layers.begin(), quoting);
    analysis_.arguments_in_use = true;
  }

  // Moves one character into a word's value.
  void keep(Word& word, Quoting quoting) {
    add_layer(peek(), quoting);
    word.value += text_[at_++];
  }

  // Whether the text so far ends in $name, which a plain value would lengthen.
  bool follows_variable() const {
    const auto lengthens = [](char32_t c) {
      return is_name_character(c) || is_placeholder(c) || c == kExpansion;
    };
    std::size_t start = at_;
    while (start > 0 && lengthens(text_[start - 1])) --start;
    return start > 0 && text_[start - 1] == '$';
  }

  void scan_comment() {
    while (peek() != kEnd && peek() != '\n') add_layer(text_[at_++], Quoting::comment);
  }

  void scan_word_of(CommandList& list) {
    std::vector<Word>& words = list.words;
    while (list.prefixes < words.size() && precedes_command(words[list.prefixes].value)) ++list.prefixes;
    const bool may_be_command = list.prefixes == words.size();
    const std::size_t begin = at_;
    Word word = scan_word(may_be_command);
    const Text typed = text_.substr(begin, at_ - begin);
    if (is_among(peek(), U"<>") && is_number(word.value)) return;  // The 2 of 2>file.
    if (is_among(peek(), U"<>") && typed.starts_with('{') && is_among('[', typed))
      analysis_.evaluate_as_arithmetic(word);  // As in {name[subscript]}>file.
    if (typed.ends_with('=') && !list.in_conditional && take(U"(")) scan_list(word);
    if (may_be_command) {
      analysis_.arguments_in_use |= is_listed(typed, U"{ case coproc for function if select until while");
      list.in_conditional |= typed == U"[[";
      list.in_pattern |= typed == U"case";
    }
    if (typed == U"esac" && (may_be_command || words.back().value == U"in")) list.in_pattern = false;
    // In "coproc name {", the commands start here.
    if (typed == U"{" && words.size() > 1 && words[words.size() - 2].value == U"coproc") end_command(list);
    words.push_back(std::move(word));
    if (typed == U"]]" && list.in_conditional) {
      end_command(list);
      list.in_conditional = false;
    } else if (words.size() > 1 && words[words.size() - 2].value == U"function" &&
               list.prefixes == words.size() - 2) {
      define_function(list);
    }
  }

  // The elements of name=(...).
  void scan_list(Word& assignment) {
    const NestingGuard level(analysis_.nesting);
    assignment.is_list = true;
    for (bool is_first = true; peek() != kEnd && !take(U")");) {
      if (take(U"\\\n") || take(U" ") || take(U"\t") || take(U"\n")) continue;
      if (peek() == '#') {
        scan_comment();
      } else if (ends_word(peek())) {
        return give_up("it follows an operator inside an array");
      } else {
        const Word element = scan_word(std::exchange(is_first, false));
        if (element.value.starts_with('[')) {
          analyze_assignment(analysis_,
                             {Script(leading_name(assignment.value)) + element.value, element.expansions});
        }
        assignment.expansions += element.origins_and_names();
        if (element.globs) assignment.expansions += analysis_.anything_so_far();
      }
    }
  }

  // Calls of a function are not traced, so we assume that it may receive and print any argument.
  void define_function(CommandList& list) {
    analysis_.flow.assign(list.words.back().value + U"()", {.argument = true});
    analysis_.flow.assign(kParameters, {.argument = true});
    list.words.clear();
    list.prefixes = 0;
  }

  char32_t scan_separator(CommandList& list) {
    const char32_t separator = text_[at_++];
    const bool is_pipe = separator == '|' && !take(U"|") && !list.in_conditional && !list.in_pattern;
    if (separator == '(' && !list.words.empty() && !list.in_conditional && !list.in_pattern) {
      const std::size_t next = text_.find_first_not_of(U" \t", at_);
      if (next != Text::npos && text_[next] == ')') define_function(list);
    }
    // A conditional's operator and operands may stand on several lines.
    if (separator != '\n' || !list.in_conditional) end_command(list, is_pipe);
    analysis_.arguments_in_use |= separator == '(';
    if (separator == ')') list.in_pattern = false;
    if (separator == ';' && is_among(peek(), U";&")) list.in_pattern = true;
    if (separator == '\n') scan_here_documents();
    return separator;
  }

  void end_command(CommandList& list, bool is_piped = false) {
    const std::vector<Word> words = std::exchange(list.words, {});
    const bool reads_file = std::exchange(list.reads_file, false);
    list.prefixes = 0;
    if (list.in_conditional) return analyze_conditional(analysis_, words);
    if (list.in_pattern || (words.empty() && !reads_file && !is_piped)) return;
    analysis_.typed_input = std::exchange(list.typed_input, {});
    analyze_command(analysis_, words);
    if (is_piped) {
      analysis_.flow.assign(kStandardInput, output_of(analysis_, words));
      if (std::ranges::any_of(words, [](const Word& word) { return is_listed(word.value, U"echo printf"); }))
        list.typed_input = joined(words).origins();
    } else {
      list.output += output_of(analysis_, words);
    }
  }

  void scan_redirection(CommandList& list) {
    const std::size_t begin = at_;
    const bool writes = peek() == '>' || text_.substr(at_).starts_with(U"<>");
    const bool string = take(U"<<<");
    const bool document = !string && take(U"<<");
    const bool strips_tabs = document && take(U"-");
    const bool duplicates = !document && (take(U">&") || take(U"<&"));
    while (is_among(peek(), U"<> \t") || (peek() == '|' && text_[at_ - 1] == '>')) ++at_;
    list.reads_file = true;
    if (take(U"(")) {
      if (at_ == begin + 2) list.words.push_back({U"/dev/fd/63"});
      const bool is_written = text_[at_ - 2] == '>';
      analysis_.arguments_in_use |= is_written;
      return analysis_.flow.assign(kStandardInput, scan_commands(true) + TextOrigins{.argument = is_written});
    }
    const Word target = scan_word(false);
    if (document) {
      analysis_.refuse(target.value, "it ends a here-document");
      documents_.push_back({target.value, strips_tabs});
    } else if (duplicates) {
      analysis_.allow_only_numbers(target.value);
      analysis_.flow.evaluate(
          target.origins(), {.cause = "bash expands the word after >& twice", .remedy = "write >file 2>&1"});
      if (!is_literal(target.value)) analysis_.flow.assign(kStandardInput, {.argument = true});
    } else if (string) {
      analysis_.flow.assign(kStandardInput, target.origins_and_names());
      list.typed_input = target.origins();
    } else if (!writes) {
      analysis_.flow.assign(kStandardInput, {.variables = {file_variable(target.value)}});
    }
    if (writes && target.value != U"/dev/null")
      analysis_.flow.assign(file_variable(target.value), {.argument = true});
  }

  void scan_here_documents() {
    if (documents_.empty()) return;
    analysis_.refuse(text_.substr(at_), "it stands in or after a here-document");
    for (const auto& [delimiter, strips_tabs] : std::exchange(documents_, {})) {
      const std::size_t begin = at_;
      for (bool ended = false; !ended && peek() != kEnd;) {
        Text line = text_.substr(at_, text_.find('\n', at_) - at_);
        at_ = std::min(at_ + line.size() + 1, text_.size());
        while (strips_tabs && line.starts_with('\t')) line.remove_prefix(1);
        ended = line == delimiter;
        if (line.ends_with('\\') && delimiter.starts_with(line.substr(0, line.size() - 1)))
          give_up("a backslash may end its here-document");
      }
      if (!is_literal(delimiter)) give_up("its here-document has no plain end");
      const Word body = Scanner(text_.substr(begin, at_ - begin), analysis_).scan_document();
      analysis_.flow.assign(kStandardInput, body.origins_and_names());
      analysis_.flow.assign(kHereDocuments, body.origins());
    }
  }

  Word scan_document() {
    const NestingGuard level(analysis_.nesting);
    Word body;
    while (peek() != kEnd) {
      if (!take(U"\\\\") && !take(U"\\`") && !scan_expansion(body, Quoting::quoted_backticks))
        body.value += text_[at_++];
    }
    return body;
  }

  Word scan_word(bool may_be_command) {
    const std::size_t begin = at_;
    Word word;
    Script bare;  // The characters outside quotes.
    while (!ends_word(peek())) {
      if (take(U"'")) {
        while (peek() != kEnd && !take(U"'")) keep(word, Quoting::single);
      } else if (take(U"\"") || take(U"$\"")) {
        scan_double_quotes(word);
      } else if (take(U"$'")) {
        scan_dollar_quotes(word);
      } else if (take(U"\\")) {
        scan_escaped(word);
      } else if (scan_expansion(word, Quoting::backticks)) {
        word.splits = true;
      } else {
        bare += peek();
        keep(word, is_placeholder(peek()) ? quoting_of_bare(begin, may_be_command) : Quoting::word);
      }
    }
    const auto encloses = [&](char32_t open, char32_t close) {
      return bare.find(close, bare.find(open)) != Text::npos;
    };
    word.globs = bare.find_first_of(U"*?") != Text::npos || encloses('[', ']') || encloses('{', '}');
    if (bare.starts_with('~')) word.expansions.variables.insert(U"HOME");
    for (const char32_t c : word.value) {
      if (!is_placeholder(c) || !is_outermost_) continue;
      analysis_.context(c).word_begin = begin;
      analysis_.context(c).word_end = at_;
    }
    analyze_subscript(analysis_, word);
    return word;
  }

  Quoting quoting_of_bare(std::size_t word_begin, bool may_be_command) const {
    const Text before = text_.substr(word_begin, at_ - word_begin);
    const Text after(text_.begin() + at_, std::find_if(text_.begin() + at_, text_.end(), ends_word));
    const bool before_redirection = is_listed(text_.substr(at_ + after.size(), 1), U"< >");
    const bool in_user_name = before.starts_with('~') && !is_among('/', before);
    const bool in_variable_name = may_be_command && !is_among('=', before) && is_among('=', after);
    const bool fills_braces = before.ends_with('{') && after.substr(1).starts_with('}');
    if (follows_variable() || before_redirection || in_user_name || in_variable_name || fills_braces) {
      return Quoting::guarded_word;
    }
    return may_be_command ? Quoting::command_word : Quoting::word;
  }

  void scan_escaped(Word& word) {
    analysis_.refuse(text_.substr(at_, 1), "it follows a backslash");
    if (peek() != kEnd && !take(U"\n")) keep(word, Quoting::word);
  }

  void scan_double_quotes(Word& word) {
    while (peek() != kEnd && !take(U"\"")) {
      if (take(U"\\")) {
        if (!is_among(peek(), U"$`\"\\\n")) word.value += '\\';
        scan_escaped(word);
      } else if (!scan_expansion(word, Quoting::quoted_backticks)) {
        const bool guarded = is_placeholder(peek()) && follows_variable();
        keep(word, guarded ? Quoting::guarded_double : Quoting::double_quoted);
      }
    }
  }

  void scan_dollar_quotes(Word& word) {
    while (peek() != kEnd && !take(U"'")) {
      if (take(U"\\")) {
        if (peek() == '\'') give_up("it follows \\' inside $'...', which shells read differently");
        word.value += kExpansion;  // The escape may stand for any character.
        word.computed = true;
        scan_escaped(word);
      } else {
        keep(word, Quoting::dollar_single);
      }
    }
  }

  bool scan_expansion(Word& word, Quoting backticks) {
    if (!is_among(peek(), U"`$")) return false;
    const Text rest = text_.substr(at_);
    // A dollar sign that starts nothing is itself, as at the end of a pattern.
    if (peek() == '$' && (rest.size() == 1 || is_among(rest[1], U" \t\n/\"|)"))) return false;
    word.value += kExpansion;
    if (scan_path_substitution(word, U"$(", ')') || scan_path_substitution(word, U"`", '`')) return true;
    if (take(U"`")) {
      word.expansions += scan_backticks(backticks);
      word.computed = true;
    } else if (take(U"$((")) {
      scan_arithmetic('(', ')', 2);
    } else if (take(U"$[")) {
      scan_arithmetic('[', ']', 1);
    } else if (take(U"$(")) {
      word.expansions += scan_commands(true);
      word.computed = true;
    } else if (take(U"${")) {
      scan_parameter(word, backticks);
    } else if (take(U"$\\\n")) {
      give_up("it follows a line break after a $");
    } else if (++at_; is_placeholder(peek())) {
      analysis_.context(text_[at_++]).after_dollar = true;
    } else {
      scan_parameter_name(word);
    }
    return true;
  }

  // Treats $(pwd) as $PWD, and $(which gzip) as a path that ends in /gzip.
  bool scan_path_substitution(Word& word, Text opening, char32_t closing) {
    const std::size_t begin = at_;
    if (!take(opening)) return false;
    if (take(Script(U"pwd") + closing)) {
      word.value += U"PWD";
      word.expansions.variables.insert(U"PWD");
      return true;
    }
    if (take(U"which ") || take(U"command -v ")) {
      const std::size_t name = at_;
      while (is_name_character(peek()) || is_among(peek(), U"-+.")) ++at_;
      const Text program = text_.substr(name, at_ - name);
      // For a builtin, command -v prints the bare name.
      if (!is_builtin(narrow(program)) && take({&closing, 1})) {
        word.value += U'/' + Script(program);
        word.computed = true;
        return true;
      }
    }
    at_ = begin;
    return false;
  }

  // Returns the name under which the data flow knows the parameter, or nothing for one that is a number.
  Script scan_parameter_name(Word& word) {
    Script name(leading_name(text_.substr(at_)));
    at_ += name.size();
    word.value += name;
    if (name.empty() && is_among(peek(), U"$#?!-")) {
      ++at_;
    } else if (name.empty() ? take(U"@") || take(U"*") : !is_name(name)) {
      word.splits |= text_[at_ - 1] == '@';
      name = Script(kParameters);
    }
    if (!name.empty()) word.expansions.variables.insert(name);
    return name;
  }

  TextOrigins scan_backticks(Quoting quoting) {
    Word inner;
    while (peek() != kEnd && !take(U"`")) {
      if (take(U"\\")) {
        const bool removed = is_among(peek(), quoting == Quoting::backticks ? U"$`\\" : U"$`\\\"");
        if (!removed && peek() != '\n') inner.value += '\\';
        scan_escaped(inner);
      } else {
        keep(inner, quoting);
      }
    }
    return Scanner(inner.value, analysis_).scan_commands();
  }

  void scan_arithmetic(char32_t opening, char32_t closing, int depth) {
    const NestingGuard level(analysis_.nesting);
    const bool is_doubled = depth == 2;
    Word expression;
    while (peek() != kEnd && depth > 0) {
      if (scan_expansion(expression, Quoting::backticks)) continue;
      if (is_among(peek(), U"'\\")) give_up("it follows a quote inside arithmetic");
      const bool closes_inner = is_doubled && depth == 2 && peek() == closing;
      depth += peek() == opening ? 1 : peek() == closing ? -1 : 0;
      expression.value += text_[at_++];
      if (closes_inner && peek() != closing)
        analysis_.lose_track("(( starts two subshells, and not arithmetic");
    }
    analysis_.allow_only_numbers(expression.value);
    analysis_.evaluate_as_arithmetic(expression);
  }

  // Quotes within ${...} mean different things by operator, by shell, and inside double quotes.
  Word scan_parameter_part(char32_t closing, Quoting backticks) {
    Word part;
    for (int depth = 0; peek() != kEnd && peek() != '}' && (peek() != closing || depth > 0);) {
      if (peek() == '\'') give_up("it follows a single quote inside ${...}");
      depth += peek() == '[' ? 1 : peek() == ']' ? -1 : 0;
      if (take(U"\"")) {
        scan_double_quotes(part);
      } else if (take(U"\\")) {
        scan_escaped(part);
      } else if (!scan_expansion(part, backticks)) {
        part.value += text_[at_++];
      }
    }
    take({&closing, 1});
    return part;
  }

  void scan_parameter(Word& word, Quoting backticks) {
    const NestingGuard level(analysis_.nesting);
    const std::size_t begin = at_;
    const bool is_length = !text_.substr(at_).starts_with(U"#}") && take(U"#");
    const bool is_indirect = !text_.substr(at_).starts_with(U"!}") && take(U"!");
    Word parameter;
    const Script name = scan_parameter_name(parameter);
    const bool has_name = at_ > begin;
    const Word subscript = take(U"[") ? scan_parameter_part(']', backticks) : Word{};
    analysis_.evaluate_as_arithmetic(subscript);
    if (is_indirect && !is_listed(subscript.value, U"@ *")) {
      analysis_.evaluate_as_arithmetic(parameter);
      parameter.expansions.variables.insert({kEveryVariable, kParameters});
    }
    const Word rest = scan_parameter_part('}', backticks);
    const Text operation = Text(rest.value).substr(rest.value.starts_with(':') ? 1 : 0, 1);
    if (operation == U"=") {
      analysis_.flow.assign(is_indirect ? kUnknownVariable : name, rest.origins_and_names());
    } else if (rest.value.starts_with(':') && !is_listed(operation, U"- + ?")) {
      analysis_.evaluate_as_arithmetic(rest);  // An offset and a length.
    } else if (!has_name || !(operation.empty() || is_listed(operation, U"- + ? # % / ^ ,") ||
                              is_listed(rest.value, U"@Q @U @u @L"))) {
      analysis_.lose_track("${" + narrow(text_.substr(begin, at_ - begin)) + " may evaluate it");
    }
    analysis_.refuse(text_.substr(begin, at_ - begin), "it stands inside ${...}");
    if (is_length) return;
    word.expansions += parameter.expansions + rest.origins_and_names();
    word.splits |= parameter.splits || subscript.value == U"@";
    if (word.value.size() == 1 && !is_indirect && subscript.value.empty() && rest.value.starts_with(U":-")) {
      word.variable = name;
      word.fallback = rest.value.substr(2);
    }
    if (is_indirect || !subscript.value.empty() || !rest.value.empty()) {
      word.computed = true;
    } else {
      word.value += parameter.value;
    }
  }

  Text text_;
  ScriptAnalysis& analysis_;
  bool is_outermost_;
  std::size_t at_ = 0;
  std::vector<HereDocument> documents_;  // The here-documents whose text starts on the next line.
  bool has_given_up_ = false;
};

}  // namespace

ScanResult scan(const Script& script, const ScanSettings& settings) {
  ScriptAnalysis analysis(settings);
  analysis.scan_nested = [&](const Script& nested) { Scanner(nested, analysis).scan_commands(); };
  analysis.scan_nested(script);
  return {std::move(analysis.contexts), analysis.flow.hazards()};
}

}  // namespace millrace::batch
