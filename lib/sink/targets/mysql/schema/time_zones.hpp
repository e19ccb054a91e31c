#pragma once

#include <string>

#include "changes/record.hpp"
#include "ddl/catalog.hpp"
#include "sink/targets/mysql/session/watched_connection.hpp"

// Finds the cases in which the session's time zone affects a table's contents, although the stream carries
// TIMESTAMP values in UTC.
namespace millrace::sink::my {

// Whether a stored generated column may come out differently in another zone.
bool generates_by_zone(const ddl::Table& table);

// Whether the result of a CREATE or ALTER TABLE may depend on the zone. `before` is null for a new table.
bool depends_on_zone(std::string_view sql, const ddl::SessionContext& context, const ddl::Table* before,
                     bool has_rows);

// Returns a zone in which the target can run a statement that ran in the source's zone SYSTEM. Returns "" if
// the user must name one with --source-zone.
std::string substitute_for_system_zone(WatchedConnection& connection, const changes::Ddl& record,
                                       const ddl::Statement& statement, const ddl::Dialect& dialect);

}  // namespace millrace::sink::my
