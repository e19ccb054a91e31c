#include "binlog/snapshot/snapshot.hpp"

#include <algorithm>
#include <ctime>
#include <optional>
#include <set>

#include "binlog/events/query_event.hpp"
#include "binlog/input/coverage.hpp"
#include "binlog/schema/describe.hpp"
#include "binlog/schema/statement_filter.hpp"
#include "binlog/snapshot/consistent_snapshot.hpp"
#include "binlog/snapshot/definition.hpp"
#include "binlog/snapshot/lock_watchdog.hpp"
#include "binlog/snapshot/rows.hpp"
#include "binlog/snapshot/visibility.hpp"
#include "cli/terminal.hpp"
#include "mysql/instance.hpp"
#include "mysql/quote.hpp"
#include "sys/text/text.hpp"

namespace millrace::binlog::snapshot {

namespace {

using Ddl = changes::Ddl;

// The record's session makes a printed definition mean the same on any target, in any order of tables.
Ddl record_of(const CreateStatement& creation) {
  Ddl record = ddl_record(creation.db, creation.bytes, creation.charset);
  record.session = {{"time_zone", "+00:00"},
                    {"sql_mode", creation.sql_mode},
                    {"character_set_client", creation.charset},
                    {"collation_connection", creation.collation},
                    {"foreign_key_checks", "0"},
                    {"explicit_defaults_for_timestamp", "1"}};
  return record;
}

// The estimate comes from the server's statistics, and is used only to show progress.
std::uint64_t estimate_rows(mysql::Connection& session, const changes::TableName& name) {
  std::string sql = "SELECT table_rows FROM information_schema.tables";
  mysql::append_string(sql += " WHERE table_schema = ", name.db);
  mysql::append_string(sql += " AND table_name = ", name.table);
  return sys::to_number<std::uint64_t>(session.query_value(sql).value_or("")).value_or(0);
}

void check_source(const mysql::Url& url, const source::Selection& selection) {
  mysql::Connection source(url);
  require_logged_databases(source, selection.filter);
  require_logged_replication(source);
  require_visible_tables(source, selection.filter);
  if (selection.has_op("ddl")) require_visible_routines(source, selection.filter);
}

// Takes a ConsistentSnapshot, and writes its definitions and rows to the stream.
class SnapshotWriter {
 public:
  SnapshotWriter(const mysql::Url& url, const source::Selection& selection, source::Stage& output)
      : snapshot_(ConsistentSnapshot::take(url, selection.filter)),
        watchdog_(url, snapshot_.inventory().tables),
        statement_filter_(selection),
        dialect_(schema::dialect_of(snapshot_.server())),
        output_(output) {}

  const ConsistentSnapshot& snapshot() const { return snapshot_; }
  std::uint64_t expected_rows() const { return expected_rows_; }
  const std::string& instance() const { return instance_; }

  // Returns the statements that create the databases, followed by those that create the tables.
  const std::vector<Ddl>& read_definitions(const mysql::Url& url) {
    // This needs its own session, since inside the snapshot's transaction these statements would be written
    // to the binlog.
    mysql::Connection session(url, {.read_timeout = std::chrono::minutes(2)});
    request_stored_bytes(session);
    instance_ = session.query_value(mysql::kInstanceQuery).value_or("");
    const Inventory& inventory = snapshot_.inventory();
    for (const CreateStatement& database : inventory.databases) definitions_.push_back(record_of(database));
    for (std::size_t i = 0; i < inventory.tables.size(); ++i) {
      const changes::TableName& name = inventory.tables[i];
      definitions_.push_back(record_of({name.db, name.table, exact_definition(session, name)}));
      expected_rows_ += estimate_rows(session, name);
      statement_filter_.check_table(shape_of(definitions_.back()));
    }
    return definitions_;
  }

  void write() {
    const Inventory& inventory = snapshot_.inventory();
    const std::size_t databases = inventory.databases.size();
    for (std::size_t i = 0; i < databases; ++i) write_ddl(definitions_[i]);
    for (std::size_t i = 0; i < inventory.tables.size(); ++i) write_table(i, definitions_[databases + i]);
    for (const CreateStatement& routine : inventory.routines) write_ddl(record_of(routine));
    write_views(inventory.views);
    for (const std::string& view : inventory.broken_views) {
      cli::say(fmt::format("view {} is not copied, since the source itself cannot open it", view));
    }
    output_.commit(snapshot_.position().text(), std::time(nullptr));
    output_.flush();
  }

 private:
  ddl::Table shape_of(const Ddl& definition) const {
    return ddl::parse_table(definition.sql, {.db = definition.db, .dialect = dialect_});
  }

  // A view that uses an omitted view is omitted too, since a target could not create it.
  void write_views(const std::vector<CreateStatement>& views) {
    std::set<ddl::Name> left_out;
    for (const CreateStatement& view : views) {
      const Ddl record = record_of(view);
      const auto used = ddl::classify(record.sql, record.db, dialect_).names(ddl::MentionRole::used);
      const bool lacks_one =
          std::ranges::any_of(used, [&](const ddl::Name& name) { return left_out.contains(name); });
      if (lacks_one || !write_ddl(record)) left_out.insert({view.db, view.name});
    }
  }

  // `shape` is the table that the statement creates, if it creates one.
  bool write_ddl(const Ddl& record, const changes::SharedDefinition& shape = nullptr) {
    ddl::SessionContext context{record.db, dialect_};
    context.dialect.set_sql_mode(record.variable("sql_mode"));
    auto admitted = statement_filter_.admit(record, context.dialect, {});
    if (!admitted) return false;
    if (shape) {
      admitted->dialect = ddl::kDialectName;
      admitted->changes.emplace().push_back({.name = shape->name, .new_name = shape->name, .after = shape});
    } else {
      schema::add_changes(*admitted, context, {});
    }
    output_.ddl(*admitted);
    return true;
  }

  void write_table(std::size_t index, const Ddl& definition) {
    const ddl::Table shape = shape_of(definition);
    const changes::Table table = schema::stream_table(shape);
    write_ddl(definition, table.schema);
    copy_rows(snapshot_.session_for(index), table, shape, output_);
    watchdog_.released(snapshot_.release(index));
  }

  ConsistentSnapshot snapshot_;
  LockWatchdog watchdog_;
  schema::StatementFilter statement_filter_;
  ddl::Dialect dialect_;
  source::Stage& output_;
  std::vector<Ddl> definitions_;
  std::uint64_t expected_rows_ = 0;
  std::string instance_;
};

}  // namespace

void copy(const mysql::Url& url, const source::Selection& selection, bool has_end, SchemaProvider& schemas,
          LogStreamer& streamer, source::Stage& output) {
  check_source(url, selection);
  SnapshotWriter copy(url, selection, output);
  const mysql::Position& position = copy.snapshot().position();
  const mysql::ServerVersion& server = copy.snapshot().server();
  schemas.capture(position, server, copy.read_definitions(url));
  output.start({.position = position.text(),
                .source = position.source(),
                .is_snapshot = true,
                .flavor = server.is_mariadb() ? "mariadb" : "mysql",
                .version = server.text,
                .include = selection.filter.include(),
                .exclude = selection.filter.exclude(),
                .ops = selection.ops,
                .is_bounded = has_end,
                .expected_rows = copy.expected_rows(),
                .instance = copy.instance()});
  copy.write();
  streamer.continue_after_snapshot(position, server);
}

}  // namespace millrace::binlog::snapshot
