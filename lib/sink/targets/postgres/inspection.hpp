#pragma once

#include <string>
#include <vector>

#include "sink/targets/relational/database.hpp"

// What PostgreSQL's catalog says of a table. Each function is described under its name in rel::Database.
namespace millrace::sink::pg {

std::vector<std::vector<std::string>> unique_keys(rel::Database& database, const rel::TableLayout& table);
std::string incompatibility_of(rel::Database& database, const rel::TableLayout& table);
bool may_index(rel::Database& database, const rel::TableLayout& table);
std::vector<rel::View> views_bound_to(rel::Database& database, const rel::TableLayout& table);

}  // namespace millrace::sink::pg
