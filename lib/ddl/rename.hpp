#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "ddl/statement.hpp"

namespace millrace::ddl {

// A NameMap gives the new name of a table, a view or a database. Routines move with their database.
using NameMap = std::function<Name(const Name&)>;

// An SQL statement in which rename() has replaced the names of tables and databases.
struct RenamedStatement {
  std::string db;  // The default database to run it in.
  std::string sql;
};

// Rewrites every name in a statement: its subjects, the parents of foreign keys, and the tables and routines
// that a view or a routine uses. All other bytes stay. `statement` is the classification of `sql`. Throws if
// its kind is unknown.
RenamedStatement rename(std::string_view sql, std::string_view db, const Statement& statement,
                        const NameMap& map);

}  // namespace millrace::ddl
