#pragma once

#include <string>

#include "changes/record.hpp"
#include "ddl/statement.hpp"
#include "sink/targets/mysql/state/state_store.hpp"

namespace millrace::sink::my {

// One statement of DDL, ready to run as it ran on the source.
class ReplicatedDdl {
 public:
  // `source_zone` is what the user says the source's time zone SYSTEM is, if anything.
  ReplicatedDdl(const changes::Ddl& ddl, const changes::Start& stream, std::string source_zone);

  const changes::Ddl& record() const { return ddl_; }
  const ddl::Dialect& dialect() const { return dialect_; }
  const ddl::Statement& statement() const { return statement_; }
  std::vector<ddl::Token> tokens() const { return ddl::tokenize(ddl_.sql, dialect_); }

  // The effects of triggers and events are already in the rows.
  bool is_wanted() const {
    return statement_.kind != ddl::Kind::trigger && statement_.kind != ddl::Kind::event;
  }

  // It is a CREATE or ALTER TABLE.
  bool defines_table() const {
    return statement_.kind == ddl::Kind::create_table || statement_.kind == ddl::Kind::alter_table;
  }

  // What CHARACTER SET utf8mb4 meant on the source. Empty if that is not known.
  std::string utf8mb4_collation(WatchedConnection& connection) const;

  // The source's text, with its database's character set spelled out if the target's database has another.
  std::string sql_with_database_encoding(WatchedConnection& connection) const;

  // The text that means the same on this target, in UTF-8.
  std::string sql_for(WatchedConnection& connection) const;

  // The SET that gives a session the source's state, or nothing.
  std::string session_statement(const mysql::ServerVersion& target) const;

  // Leaves the connection's session as it found it. `first_rename` joins the list of a RENAME TABLE.
  void run(WatchedConnection& connection, std::string_view first_rename = "") const;

  // DDL commits by itself, so it cannot share a transaction with the position. This commits a note of how the
  // statement's tables look, and then runs it. If the note is there already, they tell whether it has run.
  // The commit of the position must clear the notes of both kinds, `ddl` and `definition`.
  // Throws a SchemaMismatch if the table would not be as on the source, and then again for as long as it is
  // not.
  void run_once(WatchedConnection& connection, const StateStore& store, const std::string& task_tag) const;

  // What run_once() may leave behind, to be dropped after that commit. Empty if nothing.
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
  bool is_judged_by_traces() const;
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
