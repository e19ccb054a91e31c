#include "binlog/mask/rules.hpp"

#include <algorithm>
#include <set>

#include "sys/error.hpp"
#include "sys/text.hpp"

namespace millrace::binlog::mask {

using changes::TableName;

void fail_dropped_key(const TableName& table, std::string_view column) {
  sys::fail("column {} is in the key of {}, so it cannot be dropped; mask it", column, table.text());
}

std::string Rules::Rule::text() const {
  return (treatment == Treatment::drop ? "--drop-column " : "--mask-column ") +
         sys::shell_quote(pattern.text());
}

bool Rules::needs_key() const { return std::ranges::count(rules_, Treatment::mask, &Rule::treatment) > 0; }

bool Rules::concern(const TableName& table) const {
  return std::ranges::any_of(rules_, [&](const Rule& rule) { return rule.pattern.matches_table(table); });
}

Treatment Rules::treatment_of(const TableName& table, std::string_view column) const {
  Treatment found = Treatment::keep;
  for (const Rule& rule : rules_) {
    if (rule.pattern.matches_table(table) && rule.pattern.matches_column(column))
      found = std::max(found, rule.treatment);
  }
  return found;
}

bool Rules::agree_on(const TableName& one, const TableName& other) const {
  const auto treatments = [this](const TableName& table) {
    std::set<std::pair<Treatment, std::string>> all;
    for (const Rule& rule : rules_) {
      if (!rule.pattern.matches_table(table)) continue;
      for (const std::string& column : rule.pattern.columns()) all.emplace(rule.treatment, column);
    }
    return all;
  };
  return treatments(one) == treatments(other);
}

void Rules::check_columns(const changes::Table& table) const {
  for (const Rule& rule : rules_) {
    if (!rule.pattern.matches_table(table.name)) continue;
    if (table.is_guessed) {
      sys::fail("{} needs the column names of {}, which the log lacks; give --schema", rule.text(),
                table.name.text());
    }
    const auto matches = [&](const changes::Column& column) {
      return rule.pattern.matches_column(column.name);
    };
    if (rule.pattern.is_literal() && std::ranges::none_of(table.columns, matches)) {
      sys::fail("{} names no column of {}; correct it, or put a * in it if the column may be missing",
                rule.text(), table.name.text());
    }
  }
}

void Rules::check_tables(std::span<const TableName> tables) const {
  for (const Rule& rule : rules_) {
    const auto matches = [&](const TableName& table) { return rule.pattern.matches_table(table); };
    if (rule.pattern.is_literal() && std::ranges::none_of(tables, matches)) {
      sys::fail("{} names no table of the source; correct it, or put a * in it if the table comes later",
                rule.text());
    }
  }
}

}  // namespace millrace::binlog::mask
