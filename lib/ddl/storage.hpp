#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ddl/cursor.hpp"
#include "ddl/table.hpp"

// Where a table keeps its rows: in partitions, or in the members of a MERGE table.
namespace millrace::ddl {

// Reads from PARTITION BY to the end of the last partition. Returns the columns in the expressions that
// choose a partition or a subpartition, and none for KEY (), which stands for the table's key.
std::vector<std::string> read_partitioning(Cursor& in);

// Gives `table` the partitioning and the members that a CREATE or ALTER TABLE leaves it with.
void alter_storage(std::string_view sql, const Dialect& dialect, const Table& before, Table& table);

// What to add to to_sql() so that these read back too. It names the columns, not the partitions.
std::string storage_sql(const Table& table);

}  // namespace millrace::ddl
