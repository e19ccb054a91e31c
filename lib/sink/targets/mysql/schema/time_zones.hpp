#pragma once

#include <string>

#include "changes/record.hpp"
#include "ddl/catalog.hpp"
#include "sink/targets/mysql/session/watched_connection.hpp"

// Where a session's time zone decides what a table holds, though TIMESTAMP values travel in UTC.
namespace millrace::sink::my {

// Whether a stored generated column may come out differently in another zone.
bool generates_by_zone(const ddl::Table& table);

// Whether a CREATE or ALTER TABLE may. `before` is null for a table that does not exist.
bool depends_on_zone(std::string_view sql, const ddl::Context& context, const ddl::Table* before,
                     bool has_rows);

// The zone in which the target can run a statement that ran in the source's zone SYSTEM. Empty if it takes
// the user to name one.
std::string stand_in_for_system_zone(WatchedConnection& connection, const changes::Ddl& record,
                                     const ddl::Statement& statement, const ddl::Dialect& dialect);

}  // namespace millrace::sink::my
