#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "ddl/statement.hpp"

namespace millrace::ddl {

// Gives the new name of a table or view. Given a Name without `name`, it gives that of a database, and the
// routines of a database go where it goes.
using NameMap = std::function<Name(const Name&)>;

struct Renamed {
  std::string db;  // The default database to run it in.
  std::string sql;
};

// Rewrites every name in a statement: its subjects, the parents of foreign keys, and the tables and
// routines that a view or a routine uses. All other bytes stay. `statement` is the classification of `sql`.
// Throws if its kind is unknown.
Renamed rename(std::string_view sql, std::string_view db, const Statement& statement, const NameMap& map);

}  // namespace millrace::ddl
