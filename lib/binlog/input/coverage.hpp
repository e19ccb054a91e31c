#pragma once

#include "mysql/connection.hpp"
#include "mysql/position.hpp"
#include "source/filter.hpp"

// Checks that a live source's binlog holds every change to the tables that the filter accepts.
namespace millrace::binlog {

// Throws if binlog-do-db or binlog-ignore-db keeps one of the filter's databases out of the log.
void require_logged_databases(mysql::Connection& connection, const source::Filter& filter);

// Throws if the server is a replica that does not log the changes it applies. Returns true if it could become
// one without a restart, in which case the caller should repeat the check from time to time.
bool require_logged_replication(mysql::Connection& connection);

// A restart empties MEMORY tables, but the server logs that only when it next opens each table. If the server
// has restarted since `start`, this opens every MEMORY table that the user may read.
void log_emptied_tables(mysql::Connection& connection, const mysql::Url& url, const source::Filter& filter,
                        const mysql::Position& start);

}  // namespace millrace::binlog
