#pragma once

#include <string>

#include "changes/table.hpp"
#include "mysql/connection.hpp"

namespace millrace::binlog::snapshot {

// Makes a session print definitions in full, and all text in the bytes that the server stores.
void request_stored_bytes(mysql::Connection& connection);

// The CREATE TABLE of a table, without its database. SHOW CREATE TABLE rounds FLOAT defaults, and prints
// '?' for a character of four bytes in a label or a default. This puts the stored values back, or throws.
// The session must have had show_stored_bytes(), and be outside a transaction.
std::string exact_definition(mysql::Connection& connection, const changes::TableName& name);

}  // namespace millrace::binlog::snapshot
