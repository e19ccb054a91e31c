#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "changes/filter.hpp"

namespace millrace::changes {

// DB.TABLE.COLUMN. The first two parts are a glob of a Filter. The last is globs with | between them, in any
// letter case.
class ColumnPattern {
 public:
  // Throws a UsageError.
  explicit ColumnPattern(std::string text);

  const std::string& text() const { return text_; }
  const std::vector<std::string>& columns() const { return columns_; }

  bool matches_table(const TableName& table) const { return tables_.accepts(table); }
  bool matches_column(std::string_view column) const;

  // Whether it has no wildcard.
  bool is_literal() const { return text_.find_first_of("*?") == std::string::npos; }

 private:
  std::string text_;
  Filter tables_;
  std::vector<std::string> columns_;
};

}  // namespace millrace::changes
