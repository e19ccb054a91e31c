#pragma once

#include <string>
#include <string_view>

#include "ddl/lexer.hpp"

// Rewrites DDL for a target of another flavor or version, or with other defaults. The rewrites cover what
// servers add to statements and sessions by themselves. Other syntax that the target lacks fails with the
// target's own error.
namespace millrace::sink::my {

// Translates the value of one of the source's session variables for a target of the other flavor.
std::string setting_for_other_flavor(std::string_view name, std::string_view value, bool is_from_mariadb);

// Returns MariaDB's counterpart of one of MySQL's utf8mb4_0900 collations, and any other name unchanged.
std::string_view mariadb_collation(std::string_view name);

// Returns the collation that CHARACTER SET utf8mb4 implies on the source. Returns "" if both servers make
// that configurable, in which case they are assumed to agree.
std::string_view default_utf8mb4_collation(const ddl::Dialect& source, const ddl::Dialect& target);

// Replaces MySQL's collations in a statement with MariaDB's counterparts.
std::string with_mariadb_collations(std::string_view sql, const ddl::Dialect& dialect);

// Adds `collation` wherever a statement declares CHARACTER SET utf8mb4 without a COLLATE.
std::string with_utf8mb4_collation(std::string_view sql, const ddl::Dialect& dialect,
                                   std::string_view collation);

// Inserts a table option after the column list of a CREATE TABLE.
std::string with_table_option(std::string_view sql, const ddl::Dialect& dialect, std::string_view option);

// Rewrites versioned comments, so that the target runs exactly those that the source ran.
std::string with_same_comments(std::string_view sql, const ddl::Dialect& source, const ddl::Dialect& target);

}  // namespace millrace::sink::my
