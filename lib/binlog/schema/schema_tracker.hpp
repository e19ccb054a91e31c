#pragma once

#include <map>
#include <optional>
#include <string>

#include "binlog/schema/excluded_write_checker.hpp"
#include "binlog/schema/history_store.hpp"
#include "binlog/schema/live_schema_reader.hpp"
#include "binlog/schema/schema_file.hpp"
#include "binlog/schema/schema_provider.hpp"
#include "binlog/schema/statement_filter.hpp"
#include "source/redaction_rules.hpp"
#include "sys/text/units.hpp"

namespace millrace::binlog::schema {

// Knows each table as it is at the reader's place in the log: from a capture, a stored lineage, a user's
// file or the live server, and then from the DDL that follows.
class SchemaTracker final : public SchemaProvider {
 public:
  struct Options {
    std::optional<mysql::Url> source;  // None for files, which keep no state and may have names guessed.
    std::string state_directory;
    std::string schema_file;
    source::RedactionRules rules = {};
  };

  SchemaTracker(StatementFilter policy, const Options& options);

  // For a stream that is about to start at `now`.
  void capture_now();

  void capture(const mysql::Position& position, const mysql::ServerVersion& server,
               std::span<const changes::Ddl> creations) override;
  void skipped(const LoggedStatement& statement) override;
  void begin(const mysql::Position& start, const mysql::ServerVersion& server) override;
  changes::Table describe(const TableMap& map, const mysql::Position& before) override;
  void check_query(std::string_view query, const changes::Table& table) override;
  void note_excluded_write(const changes::TableName& name) override;
  std::vector<changes::Ddl> follow(const LoggedStatement& statement, const mysql::Position& before,
                                   const mysql::Position& after) override;
  void note_position(const mysql::Position& position, bool is_last) override;

 private:
  ddl::Catalog empty_catalog();
  bool is_wanted(const ddl::Name& name) const;
  void begin_files();
  bool resume(const mysql::Position& start);
  bool resume_from(const HistoryStore::StoredHistory& stored, const mysql::Position& start);
  bool take_schema_file(const ddl::Catalog& proven);
  void take_unplaced_table(const ddl::Name& name, const mysql::Position& position);
  void recover(const ddl::Name& name, const mysql::Position& position);
  LoggedStatement with_unlogged_settings(LoggedStatement statement, const mysql::Position& after);
  std::optional<LoggedStatement> with_exact_text(const LoggedStatement& statement,
                                                 const mysql::Position& after);
  bool obeys_rules(const LoggedStatement& statement, const ddl::Context& context);
  void check_selected(const LoggedStatement& statement, const ddl::Context& context) const;
  std::vector<SchemaEntry> apply(const LoggedStatement& statement, bool is_exact = false);
  std::string why_incomplete(const TableMap& map, const ddl::Name& name) const;

  void start_new_history(const mysql::Position& position);
  void record(const SchemaVersion& version);
  void with_store(const std::function<void()>& action);

  StatementFilter statement_filter_;
  ExcludedWriteChecker excluded_writes_;
  source::RedactionRules rules_;
  std::optional<LiveSchemaReader> live_;
  HistoryStore store_;
  std::optional<SchemaFile> file_;
  ddl::Dialect dialect_;
  HistoryOrigin origin_;
  ddl::Catalog catalog_;
  std::optional<mysql::Position> captured_at_;
  std::optional<std::vector<LoggedStatement>> skipped_{std::in_place};  // Until the stream begins.
  std::set<ddl::Name> unrecoverable_;  // Nothing more can be learnt about these until they change.

  // With full metadata the history is kept only in case the setting changes, and may fail without harm.
  bool needs_store_ = false;
  std::optional<mysql::Position> recorded_;  // The last version of our lineage, if we have one.
  sys::Time next_note_;
};

}  // namespace millrace::binlog::schema
