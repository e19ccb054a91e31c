#pragma once

#include <string>
#include <vector>

#include "sink/targets/relational/database.hpp"

// What PostgreSQL's catalog says of a table. Each function is described under its name in rel::Database.
namespace millrace::sink::pg {

std::vector<std::vector<std::string>> unique_keys(rel::Database& database, const rel::Layout& table);
std::string flaw_of(rel::Database& database, const rel::Layout& table);
bool may_index(rel::Database& database, const rel::Layout& table);
std::vector<rel::View> views_bound_to(rel::Database& database, const rel::Layout& table);

}  // namespace millrace::sink::pg
