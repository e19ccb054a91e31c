#pragma once

#include <string>

#include "binlog/events/table_map.hpp"
#include "changes/table.hpp"
#include "ddl/catalog.hpp"
#include "mysql/connection.hpp"

// Between a table's definition and what the binlog says of it.
namespace millrace::binlog::schema {

ddl::Dialect dialect_of(const mysql::ServerVersion& server);

// The table as full row metadata would show it, with its definition. The columns are those of `table`, in
// order, and then the row_start and row_end that MariaDB adds to a system-versioned table that has none.
// Labels that are not known exactly are left out, so that such values are written as ordinals.
changes::Table stream_table(const ddl::Table& table);

// How the map contradicts the definition, or nothing if it does not.
std::string contradiction(const TableMap& map, const ddl::Table& table);

// What a definition must tell for this map and does not, or nothing.
std::string missing_detail(const TableMap& map, const ddl::Table& table);

// The map, with all that it omits taken from a definition that it does not contradict.
changes::Table complete(const TableMap& map, const ddl::Table& table);

// Adds the structured form of a statement to its record, unless the statement changes a table whose
// definition is not known. `context` is the source's session, and `catalog` is as it was before the
// statement.
void add_changes(changes::Ddl& record, ddl::Context context, const ddl::Catalog& catalog);

}  // namespace millrace::binlog::schema
