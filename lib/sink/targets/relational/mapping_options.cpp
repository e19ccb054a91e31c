#include "sink/targets/relational/mapping_options.hpp"

#include <vector>

#include "sys/error.hpp"
#include "sys/text/text.hpp"

namespace millrace::sink::rel {
namespace {

using enum MappingOptions::Choice;

// One --map rule, with the member that it sets and the value.
struct Rule {
  std::string_view text;
  MappingOptions::Choice MappingOptions::* what;
  MappingOptions::Choice choice;
};

constexpr Rule kRules[] = {
    {"zero-date=null", &MappingOptions::zero_date, null},
    {"zero-date=-infinity", &MappingOptions::zero_date, infinity},
    {"nul=drop", &MappingOptions::nul, drop},
    {"nul=replace", &MappingOptions::nul, replace},
    {"bad-text=hex", &MappingOptions::bad_text, hex},
    {"bad-text=null", &MappingOptions::bad_text, null},
    {"odd-enum=label", &MappingOptions::odd_enum, label},
    {"odd-enum=null", &MappingOptions::odd_enum, null},
    {"name=hash", &MappingOptions::name, hash},
    {"unknown-keys=none", &MappingOptions::unknown_keys, none},
};

}  // namespace

void MappingOptions::add(const std::string& rule) {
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

void MappingOptions::refuse_rules_for_values() const {
  for (const Rule& rule : kRules) {
    const bool maps_value = rule.what == &MappingOptions::zero_date || rule.what == &MappingOptions::nul ||
                            rule.what == &MappingOptions::bad_text;
    if (maps_value && this->*rule.what == rule.choice)
      sys::fail_usage("--map {} is for postgres://; this target holds such values as they are", rule.text);
  }
}

std::string MappingOptions::offer(Choice MappingOptions::* what) {
  std::vector<std::string> rules;
  for (const Rule& rule : kRules) {
    if (rule.what == what) rules.emplace_back(rule.text);
  }
  return "--map " + sys::join(rules, " or ");
}

}  // namespace millrace::sink::rel
