#pragma once

#include <string>
#include <string_view>

#include "ddl/statement.hpp"
#include "source/redaction_rules.hpp"

namespace millrace::binlog::mask {

// The definition of a view or routine, with '' for each literal that it compares with a hidden column or
// assigns to one. On a target no such literal could match anyway.
std::string without_hidden_literals(std::string_view sql, const ddl::Statement& statement,
                                    const ddl::Dialect& dialect, const source::RedactionRules& rules);

}  // namespace millrace::binlog::mask
