#include <unistd.h>

#include <set>

#include "cli/terminal.hpp"
#include "mysql/quote.hpp"
#include "sink/sql_adapter.hpp"
#include "sink/targets/mysql/copy/replacement_tables.hpp"
#include "sink/targets/mysql/mysql_target.hpp"
#include "sink/targets/mysql/rows/row_statements.hpp"
#include "sink/targets/mysql/rows/statement_batch.hpp"
#include "sink/targets/mysql/rows/table_cache.hpp"
#include "sink/targets/mysql/schema/databases.hpp"
#include "sink/targets/mysql/schema/generated_ddl.hpp"
#include "sink/targets/mysql/schema/replicated_ddl.hpp"
#include "sink/targets/mysql/session/grants.hpp"
#include "sink/targets/mysql/session/task_session.hpp"
#include "sink/targets/mysql/undo/undo_rules.hpp"
#include "sink/targets/mysql/undo/undo_writer.hpp"
#include "sys/io/spill_buffer.hpp"
#include "sys/io/stream.hpp"

namespace millrace::sink {
namespace my {
namespace {

// Implements --dry-run: prints one statement for each change, as a script for the mysql client.
//
// Only the server can tell whether the rows, keys and checks allow an undo. So an undo is also tried there,
// in a transaction that is always rolled back. bind_undo() has refused what a rollback would not take back.
class DryRun final : public Target {
 public:
  DryRun(const mysql::Url& url, const TargetOptions& options)
      : connection_(url),
        store_(options.task),
        source_zone_(options.source_zone),
        definer_(options.definer),
        sets_aside_(options.has_dead_letter) {}

  TaskState peek() override { return store_.peek(connection_); }
  TaskState open() override { return peek(); }
  bool can_undo() const override { return true; }
  void begin_copy() override {}

  void rollback() override {
    if (!undo_) return;
    connection_.execute("ROLLBACK");
    undo_.reset();
    undo_script_.clear();
    mode_.reset();
    is_open_ = false;
  }

  void begin_stream(const changes::Record& start, const TableTest& is_replicated) override {
    is_replicated_ = is_replicated;
    stream_ = *start.start;
    undone_tables_.begin_stream(stream_, is_replicated_);
    if (stream_.is_undo) {
      require_trigger_privilege(connection_);
      undone_rows_.emplace(connection_, prepare_for_rows(connection_));
    }
    print(kRowSession);
  }

  std::vector<changes::Ddl> statements_for(const changes::Ddl& record) const override {
    return mysql_statements(record, stream_);
  }

  void apply_ddl(const changes::Record& record, const TaskState& next_state) override {
    if (is_of_copy(*record.ddl)) return print_copy_step(*record.ddl);
    const ReplicatedDdl change(*record.ddl, stream_, source_zone_, definer_);
    if (!change.is_replicated()) return;
    const auto statements = next_state.is_copying()
                                ? std::nullopt
                                : replace_database_statement(connection_, change, is_replicated_);
    if (!statements) return print_change(change);
    for (const changes::Ddl& each : *statements) print_change(ReplicatedDdl(each, stream_, ""));
  }

  void write(const Batch& batch) override {
    if (stream_.is_undo) return try_undo(batch);
    for (const changes::Record& record : batch.records) {
      if (record.is_row()) print_row({&record, &bind(*record.table)}, batch);
    }
  }

  void commit(const TaskState&) override {
    if (std::exchange(is_open_, false)) print("COMMIT");
    if (undo_) {
      undo_->finish();
      const sys::SpillBuffer script = std::exchange(undo_script_, {});
      rollback();  // A slow reader of the script must not keep the rows locked.
      script.read([this](std::string_view block) { output_.write(block); });
    }
    output_.flush();
  }

 private:
  void try_undo(const Batch& batch) {
    if (!undo_) undo_.emplace(connection_, undone_rows_.value(), sets_aside_);
    const std::vector<BoundChange> changes = bind_undo(connection_, undone_tables_, batch.records);
    std::set<const changes::Record*> rejected;
    undo_->write(changes, [&](const changes::Record& record, const std::string& cause) {
      reject(record, cause, batch);
      rejected.insert(&record);
    });
    for (const BoundChange& change : changes) {
      if (!rejected.contains(change.record)) print_row(change, batch);
    }
  }

  void reject(const changes::Record& record, const std::string& cause, const Batch& batch) const {
    if (!sets_aside_) return batch.reject(record, cause);
    cli::say(fmt::format("would set aside the {} in {} ({}): {}", op_name(record.op),
                         record.table->name.text(), describe_key(record), cause));
  }

  void print_row(const BoundChange& change, const Batch& batch) {
    const changes::Record& record = *change.record;
    if (!std::exchange(is_open_, true)) print("START TRANSACTION");
    const SessionMode mode{record.foreign_key_checks && record.op != changes::Op::read,
                           !needs_lenient_mode(change), record.op != changes::Op::read};
    if (std::exchange(mode_, mode) != mode) print(mode.statement());
    std::string sql;
    try {
      append_statement(sql, literals_, change);
      print(sql);
    } catch (const Rejected& refusal) {
      reject(record, refusal.what(), batch);
    }
  }

  // The script has no readers to spare, so it recreates the table in place of a replacement.
  void print_copy_step(const changes::Ddl& record) {
    const changes::SchemaChange& change = record.changes->front();
    if (!change.after) return;
    print("SET foreign_key_checks = 0; DROP TABLE IF EXISTS " + ddl::qualified(change.name));
    print_change(ReplicatedDdl(creation_of(record, stream_, change.name), stream_, ""));
  }

  void print_change(const ReplicatedDdl& change) {
    const ddl::StatementKind kind = change.statement().kind;
    const bool is_about_database =
        kind == ddl::StatementKind::create_database || kind == ddl::StatementKind::drop_database;
    if (!change.record().db.empty() && !is_about_database)
      print("USE " + mysql::quote_name(change.record().db));
    if (const std::string session = change.session_statement(connection_); !session.empty()) print(session);
    for (const std::string& sql : change.sql_for(connection_)) {
      if (sql.find_first_of(";#") == std::string_view::npos && sql.find("--") == std::string_view::npos) {
        print(sql);
      } else {
        output_.write(fmt::format("DELIMITER ;;\n{}\n;;\nDELIMITER ;\n", sql));
      }
    }
    print(kRowSession);
    mode_.reset();
    for (const ddl::Mention& mention : change.statement().mentions) altered_.insert(mention.name);
  }

  void print(std::string_view statement) {
    sys::Sink& script = undo_ ? static_cast<sys::Sink&>(undo_script_) : output_;
    script.write(statement);
    script.write(";\n");
  }

  // DDL that was only printed has not changed the target, so the stream's description stands in for the
  // tables that it names.
  const TableBinding& bind(const changes::DescribedTable& table) {
    if (const auto known = bindings_.find(table.serial); known != bindings_.end()) return known->second;
    const std::optional<TargetTable> target_table =
        altered_.contains(table.name) ? std::nullopt : read_target_table(connection_, table.name, {});
    return bindings_
        .try_emplace(table.serial, table, target_table.value_or(TargetTable::assumed_for(table)),
                     ForeignKeyInfo())
        .first->second;
  }

  WatchedConnection connection_;
  StateStore store_;
  std::string source_zone_;
  ddl::Definer definer_;
  bool sets_aside_;
  sys::FdSink output_{STDOUT_FILENO, "standard output"};
  changes::Start stream_;
  TableTest is_replicated_;
  LiteralWriter literals_;
  std::map<std::uint64_t, TableBinding> bindings_;
  std::set<changes::TableName> altered_;
  std::optional<SessionMode> mode_;
  bool is_open_ = false;

  // An undo has no DDL, so it finds its tables and writes its rows as a real run does.
  TableCache undone_tables_;
  std::optional<RowWriter> undone_rows_;
  std::optional<UndoWriter> undo_;  // Set while the transaction is open.
  sys::SpillBuffer undo_script_;    // Printed only once all of the undo has passed.
};

}  // namespace
}  // namespace my

std::unique_ptr<Target> make_mysql_dry_run(const mysql::Url& url, const TargetOptions& options) {
  return std::make_unique<my::DryRun>(url, options);
}

}  // namespace millrace::sink
