#pragma once

#include <string>
#include <string_view>

#include "ddl/lexer.hpp"

// For DDL from MySQL to MariaDB or back. It covers what each server puts into statements and sessions
// unasked. Anything else that the target does not know fails there, in its own words.
namespace millrace::sink::my {

// The value of one of the source's session variables, as a target of the other flavor spells it.
std::string setting_for_other_flavor(std::string_view name, std::string_view value, bool is_from_mariadb);

// MySQL's statement, with MariaDB's names for the collations of Unicode 9.
std::string with_mariadb_collations(std::string_view sql, const ddl::Dialect& dialect);

}  // namespace millrace::sink::my
