#pragma once

#include <string>

#include "changes/record.hpp"
#include "ddl/statement.hpp"
#include "sink/targets/mysql/state/state_store.hpp"

namespace millrace::sink::my {

// Runs one of the source's DDL statements on the target, with the source's session settings, exactly once.
class ReplicatedDdl {
 public:
  // `source_zone` is the value of --source-zone, or "".
  ReplicatedDdl(const changes::Ddl& ddl, const changes::Start& stream, std::string source_zone);

  const changes::Ddl& record() const { return ddl_; }
  const changes::Start& stream() const { return stream_; }
  const ddl::Dialect& dialect() const { return dialect_; }
  const ddl::Statement& statement() const { return statement_; }
  std::vector<ddl::Token> tokens() const { return ddl::tokenize(ddl_.sql, dialect_); }

  // Triggers and events are not replicated, because the stream's rows already hold their effects.
  bool is_replicated() const {
    return statement_.kind != ddl::StatementKind::trigger && statement_.kind != ddl::StatementKind::event;
  }

  bool defines_table() const {
    return statement_.kind == ddl::StatementKind::create_table ||
           statement_.kind == ddl::StatementKind::alter_table;
  }

  // Returns the collation that CHARACTER SET utf8mb4 implied on the source, or "" if that is unknown.
  std::string utf8mb4_collation(WatchedConnection& connection) const;

  // Returns the source's statement, with the source database's character set added if the target's differs.
  std::string sql_with_database_encoding(WatchedConnection& connection) const;

  // Returns the statement rewritten to mean the same on the target, in UTF-8.
  std::string sql_for(WatchedConnection& connection) const;

  // Returns the SET statement that applies the source's session settings, or "".
  std::string session_statement(const mysql::ServerVersion& target) const;

  // Runs the statement, and restores the session afterwards. `first_rename` is an extra pair for the start of
  // a RENAME TABLE's list.
  void run(WatchedConnection& connection, std::string_view first_rename = "") const;

  // DDL commits by itself, so it cannot share a transaction with the position. This first commits a
  // fingerprint of the statement's tables, and then runs the statement. After a crash, a changed fingerprint
  // shows that the statement ran. The commit of the position must clear the `ddl` and `definition` notes.
  // Throws SchemaMismatch if the resulting table differs from the source's, on every attempt until it is
  // fixed.
  void run_once(WatchedConnection& connection, const StateStore& store, const std::string& task_tag) const;

  // Returns SQL that drops the marker tables of run_once(), or "". Run it after the position is committed.
  std::string cleanup(const std::string& task_tag) const;

 private:
  std::string_view sql() const;
  std::string missing_table_option(WatchedConnection& connection) const;
  std::string translated(std::string sql, const ddl::Dialect& dialect, WatchedConnection& connection,
                         const std::string& table_option) const;
  std::string setting_for(const mysql::ServerVersion& target, const std::string& name,
                          const std::string& value) const;
  std::string zone_for(WatchedConnection& connection) const;
  void enter_session(WatchedConnection& connection) const;
  void leave_session(WatchedConnection& connection) const;
  std::string bytes_for(WatchedConnection& connection, std::string_view first_rename,
                        const std::string& table_option) const;
  void run_unless_done(WatchedConnection& connection, const StateStore& store, const std::string& task_tag,
                       bool was_begun) const;
  bool needs_fingerprint() const;
  bool permutes_tables() const;
  bool permutes_contents() const;
  std::string fingerprint(WatchedConnection& connection, const std::string& task_tag) const;

  const changes::Ddl& ddl_;
  const changes::Start& stream_;
  std::string source_zone_;
  ddl::Dialect dialect_;
  ddl::Statement statement_;
};

}  // namespace millrace::sink::my
