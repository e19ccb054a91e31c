#pragma once

#include <string>

#include "ddl/table.hpp"

namespace millrace::sink::my {

// Why the expression that generates a column, or gives its default, may come out otherwise on the target than
// it did on the source, as in "reads div_precision_increment". Empty if it cannot. For time zones, see
// zones.hpp.
std::string doubt_about_expression(const ddl::Column& column, const ddl::Table& table, bool is_other_flavor);

}  // namespace millrace::sink::my
