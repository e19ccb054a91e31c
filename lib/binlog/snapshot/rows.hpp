#pragma once

#include <cstdint>

#include "changes/table.hpp"
#include "ddl/table.hpp"
#include "mysql/connection.hpp"
#include "source/output/stage.hpp"

namespace millrace::binlog::snapshot {

// Writes the `table` record and a `read` record for each row, with the same values as the binlog would give.
// `table` and `shape` must have the same columns. The session must be prepared by request_stored_bytes().
void copy_rows(mysql::Connection& connection, const changes::Table& table, const ddl::Table& shape,
               source::Stage& output);

}  // namespace millrace::binlog::snapshot
