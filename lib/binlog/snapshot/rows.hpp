#pragma once

#include <cstdint>

#include "changes/table.hpp"
#include "ddl/table.hpp"
#include "mysql/connection.hpp"
#include "source/stage.hpp"

namespace millrace::binlog::snapshot {

// Writes a `read` record for each row, with the values that the binlog would give. `table` and `shape` have
// the same columns. The session must have had show_stored_bytes().
void copy_rows(mysql::Connection& connection, const changes::Table& table, const ddl::Table& shape,
               source::Stage& output);

}  // namespace millrace::binlog::snapshot
