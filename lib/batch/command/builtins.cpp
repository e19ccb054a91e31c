// What the shell's own commands do with their words. One that has no rule here may do anything.

#include <algorithm>

#include "batch/command/analysis.hpp"
#include "batch/command/shell.hpp"

namespace millrace::batch {
namespace {

constexpr Text kInert = U": bg dirs disown echo false fg help kill pwd shopt times true type umask unalias";
constexpr Text kNumericComparisons = U"-eq -ne -lt -le -gt -ge";
constexpr std::string_view kQuoteTheCode =
    "start the command with arg={}; and put the code in single quotes, with \"$arg\" in it";

bool is_option(const Word& word) { return word.value.starts_with('-') || word.value.starts_with('+'); }
bool starts_unknown(const Word& word) { return !is_literal(Text(word.value).substr(0, 1)); }
Script array_variable(Text name) { return Script(name) + U"[]"; }

// The command stores text in the variable that `name` names.
void store(ScriptAnalysis& analysis, const Word& name, const TextOrigins& origins) {
  const Text variable = leading_name(name.value);
  if (variable.size() < name.value.size()) analysis.evaluate_as_arithmetic(name);
  analysis.flow.assign(is_literal(name.value) ? Script(variable) : kUnknownVariable, origins);
  analysis.flow.assign(array_variable(variable), {});  // As by read -a.
}

// Returns the origins of the words of a list. A wildcard may match a file that was named after an argument.
TextOrigins items_of(const ScriptAnalysis& analysis, Words words) {
  const bool globs = std::ranges::any_of(words, &Word::globs);
  return joined(words).origins_and_names() + (globs ? analysis.anything_so_far() : TextOrigins{});
}

void analyze_declaration(ScriptAnalysis& analysis, Text command, Words operands) {
  Script options = command == U"integer" || command == U"float" ? U"i" : command == U"nameref" ? U"n" : U"";
  for (const Word& word : operands) {
    if (is_option(word) && is_literal(word.value)) {
      options += word.value;
      continue;
    }
    const Script name(leading_name(word.value));
    const Text rest = Text(word.value).substr(name.size());
    const Hazard hazard{.cause = narrow(command) + " may take it for a variable's name or an array's text",
                        .remedy = "write name={} by itself, with the name in the template"};
    if (!rest.empty() && !rest.starts_with('=') && !rest.starts_with(U"+=")) {
      const TextOrigins all = joined(operands).origins_and_names();
      analysis.flow.evaluate(all, hazard);
      analysis.flow.assign(kUnknownVariable, all);
      // An expansion may give an option such as -i.
      if (starts_unknown(word) && command != U"export")
        analysis.flow.evaluate({.variables = {kEveryVariable}}, hazard);
      return;
    }
    analyze_assignment(analysis, word);
    if (options.find_first_of(U"aA") != Text::npos) analysis.flow.assign(array_variable(name), {});
    // For an array, a value in parentheses is read as code even if it was quoted.
    if (!word.is_list) analysis.flow.evaluate(word.origins(), hazard, {array_variable(name)});
    if (options.find_first_of(U"iEF") != Text::npos) analysis.evaluate_as_arithmetic({name});
    if (is_among('n', options) && command != U"export")
      analysis.lose_track("a name reference may lead it anywhere");
  }
}

void analyze_read(ScriptAnalysis& analysis, Text command, Words operands) {
  const Text with_value = command == U"read" ? U"dinNptu" : U"dnOsuc";
  for (std::size_t n = 0; n < operands.size(); ++n) {
    const Word& word = operands[n];
    if (!is_option(word) || !is_literal(word.value)) {
      store(analysis, word, {.argument = true});
      continue;
    }
    const std::size_t letter = word.value.find_first_of(Script(with_value) + U"aC");
    if (letter == Text::npos) continue;
    const bool is_last = letter + 1 == word.value.size();
    if (word.value[letter] == 'C') analysis.lose_track(narrow(command) + " -C runs code");
    if (word.value[letter] == 'a') {
      if (!is_last) store(analysis, {word.value.substr(letter + 1)}, {.argument = true});
    } else if (is_last && ++n < operands.size() && analysis.may_be_several(operands[n])) {
      analysis.evaluate_as_arithmetic(operands[n]);
    }
  }
}

void analyze_printf(ScriptAnalysis& analysis, Words operands) {
  if (operands.empty()) return;
  const Word& first = operands.front();
  const Word all = joined(operands);
  if (first.value == U"-v" && operands.size() > 1) {
    store(analysis, operands[1], joined(operands.subspan(2)).origins_and_names());
    if (operands.size() > 2 && is_option(operands[2])) analysis.evaluate_as_arithmetic(all);
  } else if (first.value.starts_with(U"-v")) {
    store(analysis, {first.value.substr(2), first.expansions}, all.origins_and_names());
  } else if (starts_unknown(first) && (operands.size() > 1 || analysis.may_be_several(first))) {
    analysis.evaluate_as_arithmetic(all);  // It may start with -v.
  }
  for (std::size_t at = 0; (at = all.value.find('%', at)) != Text::npos; ++at) {
    if (!Text(all.value).substr(at + 1).starts_with('s'))
      return analysis.evaluate_as_arithmetic(all, {kNumbersAreArithmetic});
  }
}

// -v takes a variable's name, and any word that is not literal may be -v.
void analyze_test(ScriptAnalysis& analysis, Words operands) {
  for (std::size_t n = 0; n < operands.size(); ++n) {
    const Word& word = operands[n];
    if (analysis.may_be_several(word)) analysis.evaluate_as_arithmetic(word);
    if (n + 1 == operands.size()) break;
    const Word& next = operands[n + 1];
    const bool may_be_name = !is_literal(next.value) || is_among('[', next.value);
    if (may_be_name && (word.value == U"-v" || !is_literal(word.value)))
      analysis.evaluate_as_arithmetic(next);
    if (n > 0 && is_listed(word.value, kNumericComparisons))
      analysis.evaluate_as_arithmetic(joined(operands.subspan(n - 1, 3)), {kNumbersAreArithmetic});
  }
}

void analyze_loop(ScriptAnalysis& analysis, Words operands) {
  if (operands.empty()) return;
  const bool has_list = operands.size() > 1 && operands[1].value == U"in";
  // The list may also start on the next line, where it reads as a command named "in".
  analysis.flow.assign(operands[0].value, has_list ? items_of(analysis, operands.subspan(2))
                                                   : TextOrigins{.variables = {kParameters, U"in"}});
  if (!has_list) analyze_command(analysis, operands.subspan(1));
}

void analyze_cd(ScriptAnalysis& analysis, Words operands) {
  const Word all = joined(operands);
  Text path = all.value;
  if (path.starts_with(U"\1PWD")) path.remove_prefix(4);
  analysis.flow.assign(U"OLDPWD", {.variables = {U"PWD"}});
  // After cd to a literal path without syntax, $PWD is still harmless.
  if (!is_literal(path) || !is_harmless(narrow(path), Evaluator::shell))
    analysis.flow.assign(U"PWD", all.origins());
}

void analyze_eval(ScriptAnalysis& analysis, Text command, Words operands) {
  if (!operands.empty() && operands.front().value == U"--") operands = operands.subspan(1);
  if (operands.empty()) return;
  const Word code = joined(command == U"trap" ? operands.first(1) : operands);
  analysis.refuse(code.value, "eval or trap would run it");
  analysis.arguments_in_use |= command == U"trap";
  analyze_code(analysis, code, narrow(command), kQuoteTheCode);
}

void analyze_source(ScriptAnalysis& analysis, Words operands) {
  if (!operands.empty() && operands.front().value == U"--") operands = operands.subspan(1);
  if (operands.empty()) return;
  analyze_script_file(analysis, operands.front());
  analysis.run_unseen_code("a file that the template sources may evaluate it",
                           joined(operands.subspan(1)).origins());
}

}  // namespace

bool precedes_command(Text word) {
  const std::size_t name = leading_name(word).size();
  const Text rest = word.substr(name);
  return (name > 0 && (rest.starts_with('=') || rest.starts_with(U"+=") || rest.starts_with('['))) ||
         is_listed(word, U"if then elif else while until do ! { time command builtin coproc -p --");
}

void analyze_subscript(ScriptAnalysis& analysis, const Word& word) {
  const auto in_name = [](char32_t c) { return is_name_character(c) || is_placeholder(c); };
  const Text text = word.value;
  const std::size_t end = std::min(text.find(U"]="), text.find(U"]+="));
  if (end != Text::npos && *std::ranges::find_if_not(text, in_name) == '[')
    analysis.allow_only_numbers(text.substr(0, end));
}

void analyze_assignment(ScriptAnalysis& analysis, const Word& word) {
  const Script name(leading_name(word.value));
  const Word rest{word.value.substr(name.size()), word.expansions};
  if (name.empty()) return;
  analysis.flow.assign(name, rest.origins_and_names());
  // Arithmetic would run a command in a subscript that is still quoted here, as in n='a[$(echo {})]'.
  const std::size_t bracket = rest.value.find('[');
  if (rest.value.find(U"$(", bracket) != Text::npos || rest.value.find('`', bracket) != Text::npos) {
    analysis.flow.evaluate(rest.origins_and_names(), {.cause = "it is pasted into code that a variable holds",
                                                      .remedy = kQuoteTheCode});
  }
  if (word.is_list || rest.value.starts_with('[')) analysis.flow.assign(array_variable(name), {});
  if (!rest.value.starts_with('[')) return;
  const std::size_t end = std::min(rest.value.rfind(U"]="), rest.value.rfind(U"]+="));
  if (end == Text::npos) return analysis.lose_track("a subscript with spaces in it may evaluate it");
  const Script subscript = rest.value.substr(0, end);
  analysis.evaluate_as_arithmetic({subscript, is_literal(subscript) ? TextOrigins{} : word.expansions});
}

void analyze_conditional(ScriptAnalysis& analysis, Words words) {
  for (std::size_t n = 0; n < words.size(); ++n) {
    const bool compares = is_listed(words[n].value, kNumericComparisons);
    if (!compares && words[n].value != U"-v") continue;
    for (const std::size_t operand : {compares ? n - 1 : words.size(), n + 1}) {
      if (operand >= words.size()) continue;
      analysis.allow_only_numbers(words[operand].value);
      if (compares || !is_name(words[operand].value)) analysis.evaluate_as_arithmetic(words[operand]);
    }
  }
}

bool analyze_builtin(ScriptAnalysis& analysis, Words words) {
  const Text name = words.front().value;
  const Words operands = words.subspan(1);
  if (is_listed(name, kInert) || is_listed(name, U"case [[")) return true;
  if (is_listed(name, U"declare typeset local export readonly integer float nameref")) {
    analyze_declaration(analysis, name, operands);
  } else if (is_listed(name, U"read mapfile readarray")) {
    analyze_read(analysis, name, operands);
  } else if (name == U"printf") {
    analyze_printf(analysis, operands);
  } else if (name == U"test" || name == U"[") {
    analyze_test(analysis, operands);
  } else if (name == U"for" || name == U"select") {
    analyze_loop(analysis, operands);
  } else if (name == U"set" || name == U"in") {
    analysis.flow.assign(name == U"set" ? kParameters : U"in", items_of(analysis, operands));
  } else if (name == U"eval" || name == U"trap") {
    analyze_eval(analysis, name, operands);
  } else if (name == U"source" || name == U".") {
    analyze_source(analysis, operands);
  } else if (is_listed(name, U"cd chdir pushd popd")) {
    analyze_cd(analysis, operands);
  } else if (name == U"let") {
    analysis.allow_only_numbers(joined(operands).value);
    analysis.evaluate_as_arithmetic(joined(operands));
  } else if (name == U"getopts") {
    if (operands.size() > 1) store(analysis, operands[1], {});
  } else if (name == U"unset" || name == U"wait") {
    for (const Word& word : operands) {
      if (!is_option(word) || !is_literal(word.value)) store(analysis, word, {});
    }
  } else if (is_listed(name, U"break continue exit return shift ulimit")) {
    analysis.evaluate_as_arithmetic(joined(operands), {kNumbersAreArithmetic});
  } else if ((name == U"jobs" && is_listed(joined(operands).value, U"-p -r -rp -pr")) ||
             (name == U"hash" && is_name(joined(operands).value))) {
    return true;
  } else if (name != U"exec" && is_builtin(narrow(name))) {
    analysis.lose_track("the builtin " + narrow(name) + " may run it");
  } else {
    return false;
  }
  return true;
}

}  // namespace millrace::batch
