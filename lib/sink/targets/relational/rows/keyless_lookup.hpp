#pragma once

#include <cstdint>

#include "sink/targets/relational/database.hpp"

// Support for tables without a key, in which a row is identified by all of its values.
namespace millrace::sink::rel {

// Creates the index by which append_image_condition() finds a row, unless it exists.
void index_images(Database& database, const TableLayout& table);

// Appends a WHERE clause that selects any `count` of the rows that equal `image`.
void append_image_condition(Sql& sql, const Database& database, const TableLayout& table, Row image,
                            std::uint64_t count);

}  // namespace millrace::sink::rel
