#include "batch/command/data_flow.hpp"

#include <algorithm>
#include <utility>

#include "batch/command/word.hpp"

namespace millrace::batch {
namespace {

// The shell fills these by itself, with parts of commands or of their input.
constexpr Text kFilledByShell =
    U"_ BASH_ARGV BASH_ARGV0 BASH_CMDS BASH_COMMAND BASH_EXECUTION_STRING BASH_REMATCH BASH_SOURCE DIRSTACK "
    U"MAPFILE MATCH OPTARG REPLY match";

// The shell evaluates what is assigned to these.
constexpr const char* kEvaluatedByShell[] = {
    "BASH_ALIASES", "BASH_ENV", "BASHPID",        "HISTCMD", "MAILCHECK", "OPTIND", "PS0",
    "PS1",          "PS4",      "PROMPT_COMMAND", "RANDOM",  "SECONDS",   "SRANDOM"};

bool is_variable(Text name) { return name == kParameters || is_name(name); }

}  // namespace

bool is_harmless(std::string_view value, Evaluator evaluator) {
  std::string_view also = evaluator == Evaluator::shell ? "=" : " =";
  if (evaluator == Evaluator::arithmetic) {
    // Arithmetic fails at a URL's scheme, before the query could assign anything.
    const bool is_url = value.starts_with("http://") || value.starts_with("https://");
    also = is_url ? " '()&!#~?=;" : " '()&!#~";
  }
  return std::ranges::all_of(value, [&](char c) {
    const auto byte = static_cast<unsigned char>(c);
    return is_name_character(byte) || byte >= 0x80 || is_among(byte, U"-+./:@,%") ||
           also.find(c) != std::string_view::npos;
  });
}

TextOrigins& TextOrigins::operator+=(const TextOrigins& more) {
  argument |= more.argument;
  variables.insert(more.variables.begin(), more.variables.end());
  return *this;
}

DataFlow::DataFlow() {
  for (const char* name : kEvaluatedByShell) {
    evaluate({.variables = {widen(name)}},
             {.cause = std::string("it may reach a variable that the shell evaluates, such as ") + name,
              .remedy = "assign it to a variable with a name of your own"});
  }
}

void DataFlow::assign(const std::u32string& variable, const TextOrigins& origins) {
  assigned_[variable] += origins;
  // We assume that unreadable code does not evaluate the name of the working directory.
  if (variable == U"PWD" || variable == U"OLDPWD") return;
  if (is_name(variable) || variable == kUnknownVariable) assigned_[kEveryVariable].variables.insert(variable);
}

void DataFlow::evaluate(TextOrigins origins, Hazard hazard, std::set<std::u32string> if_assigned) {
  if (origins.argument || !origins.variables.empty())
    evaluations_.push_back({std::move(origins), std::move(hazard), std::move(if_assigned)});
}

std::set<std::u32string> DataFlow::holders_of_arguments() const {
  std::multimap<Text, Text> copied_to;
  std::vector<Text> pending;
  for (const auto& [variable, origins] : assigned_) {
    if (origins.argument) pending.emplace_back(variable);
    for (const std::u32string& origin : origins.variables) {
      if (is_listed(origin, kFilledByShell)) pending.emplace_back(variable);
      copied_to.emplace(origin, variable);
      if (is_variable(origin)) copied_to.emplace(kUnknownVariable, variable);
    }
  }
  std::set<std::u32string> holders;
  while (!pending.empty()) {
    const Text variable = pending.back();
    pending.pop_back();
    if (!holders.emplace(variable).second) continue;
    for (auto [copy, end] = copied_to.equal_range(variable); copy != end; ++copy)
      pending.push_back(copy->second);
  }
  return holders;
}

std::vector<Hazard> DataFlow::hazards() const {
  const std::set<std::u32string> holders = holders_of_arguments();
  const auto holds_argument = [&](const std::u32string& name) {
    return holders.contains(name) || is_listed(name, kFilledByShell) ||
           (is_variable(name) && holders.contains(kUnknownVariable));
  };
  const auto is_assigned = [&](const std::u32string& name) {
    return assigned_.contains(name) || (is_variable(name) && assigned_.contains(kUnknownVariable));
  };
  std::vector<Hazard> found;
  for (const auto& [origins, hazard, if_assigned] : evaluations_) {
    if (std::ranges::count(found, hazard.evaluator, &Hazard::evaluator) > 0) continue;
    if (!if_assigned.empty() && std::ranges::none_of(if_assigned, is_assigned)) continue;
    if (origins.argument || std::ranges::any_of(origins.variables, holds_argument)) found.push_back(hazard);
  }
  return found;
}

}  // namespace millrace::batch
