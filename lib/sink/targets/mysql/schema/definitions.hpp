#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "ddl/table.hpp"
#include "sink/targets/mysql/session/watched_connection.hpp"

// Reads the definitions of the target's tables and databases.
namespace millrace::sink::my {

// Returns SHOW CREATE TABLE without the AUTO_INCREMENT counter, which inserts and restarts change. Returns
// nothing if the table does not exist.
std::optional<std::string> show_create(WatchedConnection& connection, const ddl::Name& name);

// Parses the result of show_create(). Throws if it cannot.
ddl::Table parse_definition(std::string_view printed, const ddl::Name& name,
                            const mysql::ServerVersion& server);

// Reads and parses a table's definition. Returns null if the table does not exist.
std::shared_ptr<const ddl::Table> read_definition(WatchedConnection& connection, const ddl::Name& name);

// Returns a database's default collation, or nothing if the database does not exist.
std::optional<std::string> database_collation(WatchedConnection& connection, const std::string& db);

bool has_rows(WatchedConnection& connection, const ddl::Name& name);

// Reverses ddl::qualified(), the form in which notes hold names.
ddl::Name unquote_table(std::string_view quoted);

}  // namespace millrace::sink::my
