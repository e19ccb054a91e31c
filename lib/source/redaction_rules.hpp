#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "changes/redaction.hpp"
#include "source/column_pattern.hpp"

// --drop-column and --mask-column.
namespace millrace::source {

// Where rules overlap, the later of these wins.
enum class Treatment : std::uint8_t { keep, mask, drop };

[[noreturn]] void fail_dropped_key(const changes::TableName& table, std::string_view column);

// gh-ost and pt-online-schema-change alter their copy of a table before they fill it.
bool is_migration_table(const changes::TableName& table);

class RedactionRules {
 public:
  // Throws a UsageError.
  void add(Treatment treatment, const std::string& pattern) {
    rules_.push_back({treatment, ColumnPattern(pattern)});
  }

  bool empty() const { return rules_.empty(); }
  bool needs_key() const;
  bool applies_to(const changes::TableName& table) const;
  Treatment treatment_of(const changes::TableName& table, std::string_view column) const;

  // Whether a rule concerns this table by its name, and not just as one of all in its database.
  bool names_table(const changes::TableName& table) const;

  // For each rule, the name of a table that it concerns.
  std::vector<changes::TableName> example_tables() const;

  // Whether any column would be treated alike in both tables.
  bool treat_alike(const changes::TableName& one, const changes::TableName& other) const;

  // To pass over a misspelled rule would leak its column. So each part of a rule that has no wildcard must
  // name something, and these two throw if it does not.
  using ColumnsOf = std::function<std::vector<std::string>(const changes::TableName&)>;
  void check_source(std::span<const changes::TableName> all_tables, const ColumnsOf& columns_of);
  void check_table(const changes::Table& table);

  // Without the key's id.
  changes::Redaction redaction() const;

 private:
  struct Rule {
    Treatment treatment;
    ColumnPattern pattern;
    bool has_matched_table = false;

    std::string text() const;
  };

  void check_near_miss(const Rule& rule, const changes::Table& table) const;

  std::vector<Rule> rules_;
};

}  // namespace millrace::source
