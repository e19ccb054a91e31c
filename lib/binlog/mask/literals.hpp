#pragma once

#include <string>
#include <string_view>

#include "ddl/statement.hpp"
#include "source/redaction_rules.hpp"

namespace millrace::binlog::mask {

// Returns the definition of a view or routine, with '' in place of each literal that is compared with a
// hidden column or assigned to one. Such a literal could match nothing on a target anyway.
std::string without_hidden_literals(std::string_view sql, const ddl::Statement& statement,
                                    const ddl::Dialect& dialect, const source::RedactionRules& rules);

}  // namespace millrace::binlog::mask
