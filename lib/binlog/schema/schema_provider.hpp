#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "binlog/events/table_map.hpp"
#include "changes/record.hpp"
#include "mysql/position.hpp"

namespace millrace::binlog {

// A statement of the log that does not merely begin or end a transaction or a savepoint.
struct LoggedStatement {
  changes::Ddl record;          // Its default database, text, time and session.
  std::uint64_t sql_mode = 0;   // In the bits of the server that wrote it.
  bool follows_begin = false;   // As the CREATE TABLE that stands for a CREATE ... SELECT does.
  bool made_rows = false;       // Rows follow it in its transaction.
  std::string_view typed = {};  // The CREATE ... SELECT itself, if the log has it.
};

// All that depends on the meaning of SQL: what tables look like, and which statements go into the stream.
// Calls come in the order of the log, once for each committed transaction after the start, whatever
// reconnections happen. `before` and `after` are the positions around that transaction. To stop the
// stream, throw: the message gets the event's place put before it.
class SchemaProvider {
 public:
  virtual ~SchemaProvider() = default;

  // A snapshot's CREATE DATABASE and CREATE TABLE statements, before any record of it is written.
  virtual void capture(const mysql::Position&, const mysql::ServerVersion&, std::span<const changes::Ddl>) {}

  // A statement that files hold before the stream's start.
  virtual void skipped(const LoggedStatement&) {}

  // Called before the stream's start record, and after a snapshot.
  virtual void begin(const mysql::Position& start, const mysql::ServerVersion& server) = 0;

  // The table that the rows after this map belong to, with one column for each of the map's. One whose name
  // is empty is hidden, and stays out of the stream. Called only for tables that pass the filter, and again
  // only when the map changes or a statement has been followed.
  virtual changes::Table describe(const TableMap& map, const mysql::Position& before) = 0;

  // Called in place of describe() for a table that the filter leaves out.
  virtual void note_excluded_write(const changes::TableName&) {}

  // Receives the statement that produced the next rows of `table`, under Selection::reads_queries.
  virtual void check_query(std::string_view /*query*/, const changes::Table& /*table*/) {}

  // Returns the records that stand for the statement in the stream. A change to rows is an error.
  virtual std::vector<changes::Ddl> follow(const LoggedStatement& statement, const mysql::Position& before,
                                           const mysql::Position& after) = 0;

  // Called before each commit record, and once more with `is_last` at the stream's end.
  virtual void note_position(const mysql::Position&, bool /*is_last*/) {}
};

}  // namespace millrace::binlog
