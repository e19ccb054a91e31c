#pragma once

#include <string>
#include <vector>

#include "ddl/catalog.hpp"
#include "sink/targets/mysql/schema/differences.hpp"

namespace millrace::sink::my {

// The input of existing_rows_risk(), which decides whether an ALTER TABLE leaves the same values in the rows
// on both servers. It holds the statement's effect on the source's table and on the target's. The two tables
// may differ, because the user may have created or altered the target's.
struct AlterComparison {
  ddl::TableChange source;
  ddl::TableChange target;
  ServerFlavors flavors;
  bool is_strict = true;  // The statement ran with a strict sql_mode.
  bool ignores = false;   // It is an ALTER IGNORE TABLE.
};

// Returns why the statement may leave other values in the target's existing rows than in the source's, or "".
std::string existing_rows_risk(const AlterComparison& alter);

}  // namespace millrace::sink::my
