#pragma once

#include <string>

#include "changes/table.hpp"
#include "mysql/connection.hpp"

namespace millrace::binlog::snapshot {

// Makes a session print complete definitions, and return text in the bytes that the server stores.
void request_stored_bytes(mysql::Connection& connection);

// Returns a table's CREATE TABLE, without its database. SHOW CREATE TABLE rounds FLOAT defaults, and prints
// '?' for a four-byte character in a label or default. This restores the stored values, or throws. The
// session must be prepared by request_stored_bytes(), and be outside a transaction.
std::string exact_definition(mysql::Connection& connection, const changes::TableName& name);

}  // namespace millrace::binlog::snapshot
