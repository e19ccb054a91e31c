#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "changes/column_pattern.hpp"

// --drop-column and --mask-column.
namespace millrace::binlog::mask {

// Where rules overlap, the later of these wins.
enum class Treatment : std::uint8_t { keep, mask, drop };

// The length of a masked value: SHA-256 in hexadecimal.
inline constexpr unsigned kMaskSize = 64;

[[noreturn]] void fail_dropped_key(const changes::TableName& table, std::string_view column);

class Rules {
 public:
  // Throws a UsageError.
  void add(Treatment treatment, const std::string& pattern) {
    rules_.push_back({treatment, changes::ColumnPattern(pattern)});
  }

  bool empty() const { return rules_.empty(); }
  bool needs_key() const;
  bool concern(const changes::TableName& table) const;
  Treatment treatment_of(const changes::TableName& table, std::string_view column) const;

  // Whether any column would be treated alike in both tables.
  bool agree_on(const changes::TableName& one, const changes::TableName& other) const;

  // A rule without wildcards that finds nothing is misspelled, or its column was renamed. To pass over it
  // would leak that column, so both throw. `tables` must be all that there are.
  void check_columns(const changes::Table& table) const;
  void check_tables(std::span<const changes::TableName> tables) const;

 private:
  struct Rule {
    Treatment treatment;
    changes::ColumnPattern pattern;

    std::string text() const;
  };

  std::vector<Rule> rules_;
};

}  // namespace millrace::binlog::mask
