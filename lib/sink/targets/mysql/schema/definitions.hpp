#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "ddl/table.hpp"
#include "sink/targets/mysql/session/watched_connection.hpp"

// What the target says of its tables and databases.
namespace millrace::sink::my {

// SHOW CREATE TABLE, without the counter, which rows and restarts change. Nothing if there is no such table.
std::optional<std::string> show_create(WatchedConnection& connection, const ddl::Name& name);

// Reads what show_create() gave, and throws if it cannot.
ddl::Table parse_definition(std::string_view printed, const ddl::Name& name,
                            const mysql::ServerVersion& server);

// Both in one. Null if there is no such table.
std::shared_ptr<const ddl::Table> read_definition(WatchedConnection& connection, const ddl::Name& name);

// The default collation of a database. Nothing if there is no such database.
std::optional<std::string> database_collation(WatchedConnection& connection, const std::string& db);

bool has_rows(WatchedConnection& connection, const ddl::Name& name);

// The name that Name::quoted() made this text of, as notes hold it.
ddl::Name unquote_table(std::string_view quoted);

// 32 hexadecimal digits.
std::string digest(std::string_view text);

}  // namespace millrace::sink::my
