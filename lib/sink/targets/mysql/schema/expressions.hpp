#pragma once

#include <string>

#include "ddl/table.hpp"

namespace millrace::sink::my {

// Returns why a column's generating or default expression may give another value on the target than on the
// source, as in "reads div_precision_increment". Returns "" if it cannot. time_zones.hpp covers time zones.
std::string expression_risk(const ddl::Column& column, const ddl::Table& table, bool is_other_flavor);

// Whether a generated column parses text as a date or rounds a fraction of a second. The result then depends
// on sql_mode, which the binlog records for a statement but not for a row.
bool depends_on_sql_mode(const ddl::Column& column, const ddl::Table& table);

}  // namespace millrace::sink::my
