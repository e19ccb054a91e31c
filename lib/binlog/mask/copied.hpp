#pragma once

#include <string_view>

#include "changes/table.hpp"
#include "ddl/lexer.hpp"
#include "source/redaction_rules.hpp"

namespace millrace::binlog::mask {

// Throws if `query`, an INSERT ... SELECT or UPDATE that the server logged beside the rows of `written`,
// copies a hidden column into a column of that table that no rule hides.
void check_copied_columns(const source::RedactionRules& rules, std::string_view query,
                          const ddl::Dialect& dialect, const changes::Table& written);

}  // namespace millrace::binlog::mask
