#pragma once

#include <string>

#include "binlog/events/table_map.hpp"
#include "changes/table.hpp"
#include "ddl/catalog.hpp"
#include "mysql/connection.hpp"

// Compares a table's definition with its table map, and combines the two into the stream's description.
namespace millrace::binlog::schema {

ddl::Dialect dialect_of(const mysql::ServerVersion& server);

// Describes the table as full row metadata would, and adds its definition. The columns are those of `table`,
// followed by the implicit row_start and row_end of a system-versioned MariaDB table. Labels that are not
// known exactly are omitted, so that such values are written as ordinals.
changes::Table stream_table(const ddl::Table& table);

// Says how the map contradicts the definition, or returns an empty string.
std::string contradiction(const TableMap& map, const ddl::Table& table);

// Says which detail the map needs and the definition lacks, or returns an empty string.
std::string missing_detail(const TableMap& map, const ddl::Table& table);

// Describes the table by its map, and takes what the map omits from a definition that agrees with it.
changes::Table complete(const TableMap& map, const ddl::Table& table);

// Adds the structured form of a statement to its record, unless the statement changes a table whose
// definition is not known. `context` is the source's session, and `catalog` is as it was before the
// statement.
void add_changes(changes::Ddl& record, ddl::SessionContext context, const ddl::Catalog& catalog);

}  // namespace millrace::binlog::schema
