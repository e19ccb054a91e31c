#pragma once

#include "mysql/connection.hpp"
#include "mysql/position.hpp"
#include "source/filter.hpp"

// Whether a live source's binlog holds every change to the tables that a filter takes.
namespace millrace::binlog {

// Throws if binlog-do-db or binlog-ignore-db keeps one of the filter's databases out of the log.
void require_logged_databases(mysql::Connection& connection, const source::Filter& filter);

// Throws if the server applies another's changes without logging them. Returns whether it could start to do
// so without a restart, so that the caller should ask again from time to time.
bool require_logged_replication(mysql::Connection& connection);

// A restart empties MEMORY tables, but the server logs that only when it next opens each of them. This opens
// those that the user may read, if the server has restarted since `start`.
void log_emptied_tables(mysql::Connection& connection, const mysql::Url& url, const source::Filter& filter,
                        const mysql::Position& start);

}  // namespace millrace::binlog
