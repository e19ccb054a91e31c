#include "sink/targets/relational/relational_target.hpp"

#include "sink/sql_adapter.hpp"
#include "sink/targets/relational/rows/row_writer.hpp"

namespace millrace::sink::rel {
namespace {

// RelationalTarget implements Target over a Database. It passes schema changes to a SchemaApplier and rows to
// a RowWriter, and commits their work in one transaction with the task's state.
class RelationalTarget : public Target {
 public:
  RelationalTarget(std::unique_ptr<Database> database, const std::string& task, MappingOptions mappings)
      : database_(std::move(database)),
        mappings_(std::move(mappings)),
        registry_(*database_, task),
        schema_(*database_, registry_, mappings_),
        writer_(*database_, registry_, schema_, mappings_) {}

  TaskState peek() override { return database_->connect_to_read() ? registry_.read_state() : TaskState(); }

  TaskState open() override {
    database_->connect_and_lock(registry_.task());
    TaskState state = registry_.read_state();
    registry_.install();
    registry_.load();
    is_copying_ = state.is_copying();
    return state;
  }

  void begin_stream(const changes::Record& start, const TableTest& is_replicated) override {
    schema_.limit_to(is_replicated);
    stream_ = *start.start;
  }

  void begin_copy() override {
    begin();
    schema_.undo_copy();
  }

  void apply_ddl(const changes::Record& record, const TaskState& next_state) override {
    begin();
    try {
      schema_.apply(*record.ddl, stream_, next_state.is_copying());
    } catch (const Transient&) {
      throw;
    } catch (const sys::Error& error) {
      sys::fail("{} (at {}: {})", error.what(),
                next_state.is_copying() ? "the first copy" : next_state.position,
                quote_statement(*record.ddl, stream_));
    }
  }

  void write(const Batch& batch) override {
    begin();
    is_copying_ ? write_copy(batch) : writer_.write(batch, stream_);
  }

  std::size_t most_tables() const override { return registry_.most_tables(); }

  void commit(const TaskState& state) override {
    begin();
    if (is_copying_ && !state.is_copying()) schema_.finish_copy();
    registry_.write_state(state);
    database_->run("COMMIT");
    is_copying_ = state.is_copying();
  }

  void rollback() override {
    if (database_->is_in_transaction()) database_->run("ROLLBACK");
    registry_.load();
  }

 private:
  void begin() {
    if (!database_->is_in_transaction()) database_->begin();
  }

  // Also counts the rows written to each table, for SchemaApplier::undo_copy().
  void write_copy(Batch batch) {
    std::map<const changes::Table*, std::uint64_t> written;
    for (const changes::Record& record : batch.records) {
      if (record.is_row()) ++written[record.table];
    }
    batch.reject = [&written, reject = batch.reject](const changes::Record& change,
                                                     const std::string& cause) {
      reject(change, cause);
      --written[change.table];
    };
    writer_.write(batch, stream_);
    for (const auto& [table, count] : written) registry_.add_copied_rows(table->name, count);
  }

  std::unique_ptr<Database> database_;
  MappingOptions mappings_;
  TableRegistry registry_;
  SchemaApplier schema_;
  RowWriter writer_;
  changes::Start stream_;
  bool is_copying_ = false;
};

}  // namespace

std::unique_ptr<Target> make_target(std::unique_ptr<Database> database, const TargetArguments& arguments) {
  MappingOptions mappings{.source_zone = arguments.options.source_zone, .renames = arguments.renames};
  arguments.read(kMapOption, [&](const std::string& rule) { mappings.add(rule); });
  if (database->traits().holds_any_value) mappings.refuse_rules_for_values();
  return std::make_unique<RelationalTarget>(std::move(database), arguments.options.task, std::move(mappings));
}

}  // namespace millrace::sink::rel
