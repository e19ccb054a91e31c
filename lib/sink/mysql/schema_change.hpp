#pragma once

#include <string>

#include "changes/record.hpp"
#include "ddl/statement.hpp"
#include "sink/mysql/state_store.hpp"

namespace millrace::sink::my {

// One statement of DDL, ready to run as it ran on the source.
class SchemaChange {
 public:
  // `source_zone` is what the user says the source's time zone SYSTEM is, if anything.
  SchemaChange(const changes::Ddl& ddl, const changes::Start& stream, std::string source_zone);

  const ddl::Statement& statement() const { return statement_; }
  std::vector<ddl::Token> tokens() const { return ddl::tokenize(ddl_.sql, dialect_); }

  // The effects of triggers and events are already in the rows.
  bool is_wanted() const {
    return statement_.kind != ddl::Kind::trigger && statement_.kind != ddl::Kind::event;
  }

  // The SET that gives a session the source's state, or nothing.
  std::string session_statement(const mysql::ServerVersion& target) const;
  std::string_view sql() const;

  // Leaves the link's session as it found it. `first_rename` joins the list of a RENAME TABLE.
  void run(Link& link, std::string_view first_rename = "") const;

  // DDL commits by itself, so it cannot share a transaction with the position. This commits a note of how the
  // statement's tables look, and then runs it. If the note is there already, they tell whether it has run.
  // The commit of the position must clear the note.
  void run_once(Link& link, const StateStore& store, const std::string& task_tag) const;

  // What run_once() may leave behind, to be dropped after that commit. Empty if nothing.
  std::string cleanup(const std::string& task_tag) const;

 private:
  std::string setting_for(const mysql::ServerVersion& target, const std::string& name,
                          const std::string& value) const;
  std::string zone_for(Link& link) const;
  void enter_session(Link& link) const;
  void leave_session(Link& link) const;
  std::string bytes_for(Link& link, std::string_view first_rename) const;
  bool permutes_tables() const;
  bool permutes_contents() const;
  std::string fingerprint(Link& link, const std::string& task_tag) const;

  const changes::Ddl& ddl_;
  const changes::Start& stream_;
  std::string source_zone_;
  ddl::Dialect dialect_;
  ddl::Statement statement_;
};

}  // namespace millrace::sink::my
