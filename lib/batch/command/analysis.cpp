#include "batch/command/analysis.hpp"

#include <algorithm>
#include <utility>

namespace millrace::batch {
namespace {

constexpr std::string_view kUseScript = "move that part into a script, and pass the argument to it as \"$1\"";

}  // namespace

ScriptAnalysis::ScriptAnalysis(const ScanSettings& scan_settings)
    : settings(scan_settings), contexts(settings.placeholders) {
  if (is_listed(program_name(widen(settings.shell)), kArithmeticShells))
    flow.assign(kNumbersAreArithmetic, {});
}

void ScriptAnalysis::refuse(Text part, std::string_view why) {
  for (const char32_t c : part) {
    if (is_placeholder(c) && context(c).refusal.empty()) context(c).refusal = why;
  }
}

void ScriptAnalysis::allow_only_numbers(Text part) {
  for (const char32_t c : part) {
    if (is_placeholder(c)) context(c).numbers_only = true;
  }
}

void ScriptAnalysis::evaluate_as_arithmetic(const Word& word, std::set<Script> if_assigned) {
  flow.evaluate(
      word.origins_and_names(),
      {Evaluator::arithmetic, "the shell may evaluate it as arithmetic or as a variable's name",
       "compute with a tool such as expr, name variables in the template itself, and put \"quotes\" "
       "around each expansion"},
      std::move(if_assigned));
}

void ScriptAnalysis::lose_track(const std::string& cause) {
  flow.evaluate({.argument = true}, {.cause = cause, .remedy = kUseScript});
}

void ScriptAnalysis::run_unseen_code(const std::string& cause, const TextOrigins& also_given) {
  flow.assign(kUnknownVariable, {});
  if (!arguments_in_use) return;
  flow.evaluate(
      also_given + TextOrigins{.variables = {kEveryVariable, kParameters}},
      {.cause = cause, .remedy = "put that before the first placeholder, or move it into a script"});
}

bool ScriptAnalysis::may_be_several(const Word& word) const {
  return word.splits || (settings.several_values && has_placeholder(word.value));
}

Script file_variable(Text path) {
  Script name = U">";
  for (const char32_t c : program_name(path)) name += std::min(c, kFirstPlaceholder);
  return name;
}

Word joined(Words words) {
  Word all;
  for (const Word& word : words) {
    if (&word != words.data()) all.value += ' ';
    all.value += word.value;
    all.expansions += word.expansions;
    all.computed |= word.computed;
  }
  return all;
}

}  // namespace millrace::batch
