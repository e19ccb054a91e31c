#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ddl/table.hpp"
#include "ddl/token_cursor.hpp"

// Follows where a table keeps its rows: in partitions, or in the members of a MERGE table.
namespace millrace::ddl {

// Reads from PARTITION BY to the end of the last partition. Returns the columns in the expressions that
// choose a partition or a subpartition, and none for KEY (), which stands for the table's key.
std::vector<std::string> read_partitioning(TokenCursor& in);

// Sets the partitioning and the members that `table` has after a CREATE or ALTER TABLE.
void alter_storage(std::string_view sql, const Dialect& dialect, const Table& before, Table& table);

// Returns the clauses to append to to_sql(), so that the partitioning columns and the members read back too.
std::string storage_sql(const Table& table);

}  // namespace millrace::ddl
