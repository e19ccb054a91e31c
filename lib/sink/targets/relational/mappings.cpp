#include "sink/targets/relational/mappings.hpp"

#include <vector>

#include "sys/error.hpp"
#include "sys/text/text.hpp"

namespace millrace::sink::rel {
namespace {

using enum Mappings::Choice;

struct Rule {
  std::string_view text;
  Mappings::Choice Mappings::* what;
  Mappings::Choice choice;
};

constexpr Rule kRules[] = {
    {"zero-date=null", &Mappings::zero_date, null},
    {"zero-date=-infinity", &Mappings::zero_date, infinity},
    {"nul=drop", &Mappings::nul, drop},
    {"nul=replace", &Mappings::nul, replace},
    {"bad-text=hex", &Mappings::bad_text, hex},
    {"bad-text=null", &Mappings::bad_text, null},
    {"odd-enum=label", &Mappings::odd_enum, label},
    {"odd-enum=null", &Mappings::odd_enum, null},
    {"name=hash", &Mappings::name, hash},
    {"unknown-keys=none", &Mappings::unknown_keys, none},
};

}  // namespace

void Mappings::add(const std::string& rule) {
  std::vector<std::string> known;
  for (const Rule& candidate : kRules) {
    if (candidate.text == rule) {
      this->*candidate.what = candidate.choice;
      return;
    }
    known.emplace_back(candidate.text);
  }
  sys::fail_usage("'{}' is not one of {}", rule, sys::join(known, ", "));
}

void Mappings::refuse_rules_for_values() const {
  for (const Rule& rule : kRules) {
    const bool maps_value =
        rule.what == &Mappings::zero_date || rule.what == &Mappings::nul || rule.what == &Mappings::bad_text;
    if (maps_value && this->*rule.what == rule.choice)
      sys::fail_usage("--map {} is for postgres://; this target holds such values as they are", rule.text);
  }
}

std::string Mappings::offer(Choice Mappings::* what) {
  std::vector<std::string> rules;
  for (const Rule& rule : kRules) {
    if (rule.what == what) rules.emplace_back(rule.text);
  }
  return "--map " + sys::join(rules, " or ");
}

}  // namespace millrace::sink::rel
