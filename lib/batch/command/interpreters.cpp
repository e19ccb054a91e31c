// Finds the word that is code among those of awk, python and their like.

#include <algorithm>
#include <iterator>

#include "batch/command/analysis.hpp"

namespace millrace::batch {
namespace {

struct Interpreter {
  Text names;         // Without a version at the end.
  Text code_letters;  // The letters of the short options whose value is code.
  Text code_options;
  Text value_letters{};  // If any, the first operand is code, and these options take other values.
};

constexpr Interpreter kInterpreters[] = {
    {U"awk gawk mawk nawk", U"e", U"--source", U"vFfil"},
    {U"sed", U"e", U"--expression", U"fl"},
    {U"python pypy", U"c", U""},
    {U"perl", U"eE", U""},
    {U"ruby lua Rscript R julia", U"e", U""},
    {U"node nodejs", U"ep", U"--eval --print"},
    {U"php", U"r", U""},
    {U"psql", U"c", U"--command"},
    {U"mysql mariadb", U"e", U"--execute"},
};

const Interpreter* find_interpreter(Text name) {
  name = name.substr(0, name.find_last_not_of(U"0123456789.") + 1);
  const auto* found =
      std::ranges::find_if(kInterpreters, [&](const auto& entry) { return is_listed(name, entry.names); });
  return found == std::end(kInterpreters) ? nullptr : found;
}

}  // namespace

bool is_interpreter(Text name) { return find_interpreter(name) != nullptr; }

void analyze_interpreter(ScriptAnalysis& analysis, Words words) {
  const Interpreter& interpreter = *find_interpreter(program_name(words.front().value));
  const Hazard hazard{
      Evaluator::interpreter, "it is pasted into the code for " + narrow(program_name(words[0].value)),
      "pass it as an operand or in the environment, as in arg={} awk 'BEGIN { print ENVIRON[\"arg\"] }'"};
  bool has_code = false;
  const auto evaluate = [&](const Word& code) {
    has_code = true;
    if (is_lone_placeholder(code.value)) {
      analysis.context(code.value.front()).is_whole_script = true;
    } else {
      analysis.flow.evaluate(code.origins(), hazard);
    }
  };
  const Word* first_operand = nullptr;
  bool operand_is_code = !interpreter.value_letters.empty();
  for (std::size_t n = 1; n < words.size(); ++n) {
    const Text word = words[n].value;
    const bool is_short = is_short_option(word) && word.size() > 1;
    const Text option = word.substr(0, word.find('='));
    const bool is_last = n + 1 == words.size();
    if (is_short && is_among(word[1], interpreter.value_letters)) {
      operand_is_code &= word[1] != 'f';
      if (word.size() == 2) ++n;
    } else if (is_short ? leading_name(word.substr(1)).find_first_of(interpreter.code_letters) != Text::npos
                        : is_listed(option, interpreter.code_options)) {
      operand_is_code = false;
      const bool is_apart = is_short
                                ? is_name(word.substr(1)) && is_among(word.back(), interpreter.code_letters)
                                : option == word;
      evaluate(is_apart && !is_last ? words[++n] : words[n]);
    } else if (option == U"--file") {
      operand_is_code = false;
    } else if (option == U"--assign" || option == U"--field-separator") {
      if (option == word) ++n;
    } else if (word == U"-" && first_operand == nullptr && interpreter.value_letters.empty()) {
      break;  // The script is on standard input.
    } else if (!word.starts_with('-') && first_operand == nullptr) {
      first_operand = &words[n];
      // The options after a script's name are the script's. A database's client has no script.
      const bool follows_option = words[n - 1].value.size() == 2 && is_among(words[n - 1].value[1], U"IWXr");
      if (interpreter.code_options.empty() && !follows_option) break;
    }
  }
  if (operand_is_code && first_operand != nullptr) evaluate(*first_operand);
  const bool has_script_file =
      first_operand != nullptr && !is_listed(program_name(words[0].value), U"psql mysql mariadb");
  // Other input, as in "zcat {} | mysql", is the content of a file and not the argument itself.
  if (!has_code && !has_script_file)
    analysis.flow.evaluate(analysis.typed_input + TextOrigins{.variables = {kHereDocuments}}, hazard);
}

}  // namespace millrace::batch
