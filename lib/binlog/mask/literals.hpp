#pragma once

#include <string>
#include <string_view>

#include "binlog/mask/rules.hpp"
#include "ddl/statement.hpp"

namespace millrace::binlog::mask {

// The definition of a view or routine, with '' for each literal that it compares with a hidden column or
// assigns to one. On a target no such literal could match anyway.
std::string without_hidden_literals(std::string_view sql, const ddl::Statement& statement,
                                    const ddl::Dialect& dialect, const Rules& rules);

}  // namespace millrace::binlog::mask
