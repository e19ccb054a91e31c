#pragma once

#include <string>
#include <string_view>

#include "ddl/lexer.hpp"

// Rewrites DDL for a target that is another kind or version of server, or has other defaults. It covers what
// servers put into statements and sessions unasked. Anything else that the target does not know fails there,
// in its own words.
namespace millrace::sink::my {

// The value of one of the source's session variables, as a target of the other flavor spells it.
std::string setting_for_other_flavor(std::string_view name, std::string_view value, bool is_from_mariadb);

// MariaDB's name for one of MySQL's collations of Unicode 9. Any other name stays.
std::string_view mariadb_collation(std::string_view name);

// What CHARACTER SET utf8mb4 means on the source. Empty if it is only likely to be the same as on the target.
std::string_view default_utf8mb4_collation(const ddl::Dialect& source, const ddl::Dialect& target);

// MySQL's statement, with MariaDB's names for its collations.
std::string with_mariadb_collations(std::string_view sql, const ddl::Dialect& dialect);

// The statement, with this COLLATE wherever it declares CHARACTER SET utf8mb4 without one.
std::string with_utf8mb4_collation(std::string_view sql, const ddl::Dialect& dialect,
                                   std::string_view collation);

// A CREATE TABLE, with this option after its list of columns.
std::string with_table_option(std::string_view sql, const ddl::Dialect& dialect, std::string_view option);

// The statement, such that the target runs the versioned comments that the source ran, and no others.
std::string with_same_comments(std::string_view sql, const ddl::Dialect& source, const ddl::Dialect& target);

}  // namespace millrace::sink::my
