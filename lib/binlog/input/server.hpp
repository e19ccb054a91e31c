#pragma once

#include <string>
#include <vector>

#include "mysql/connection.hpp"
#include "mysql/position.hpp"

// Questions about a live source's log.
namespace millrace::binlog {

// File, offset, binlog-do-db, binlog-ignore-db and, on MySQL, the executed GTIDs.
mysql::Row log_status(mysql::Connection& connection);

// The end of the log. It needs no lock, but only under one do the GTIDs surely match the offset.
// `file_created` is left 0.
mysql::Position current_position(mysql::Connection& connection);

// The start of one file: when it was created, and the GTIDs before it. It opens a connection of its own.
mysql::Position read_file_header(const mysql::Url& url, const std::string& file);

// Fills in `file_created`, which only the replication protocol tells. It opens a connection of its own.
void identify_log(const mysql::Url& url, mysql::Position& position);

// The XA transactions that are prepared and undecided, as XA COMMIT would name them. Their rows lie before
// any position taken now, so a stream can start there only if it never meets their commit.
std::vector<std::string> prepared_transactions(mysql::Connection& connection);

// Waits until those that are prepared now have been decided. After `patience` it throws, naming one.
void await_prepared_transactions(mysql::Connection& connection,
                                 sys::Duration timeout = std::chrono::seconds(10));

// The log's files, oldest first, each with its size.
std::vector<mysql::LogPoint> log_files(mysql::Connection& connection);

// Throws unless new sessions log rows.
void require_row_format(mysql::Connection& connection);

struct SourceClock {
  std::int64_t lead = 0;    // The seconds that it is ahead of ours.
  std::string system_zone;  // As mysql::system_zone_query() tells it.
};

SourceClock read_clock(mysql::Connection& connection);

}  // namespace millrace::binlog
