#include "sink/targets/mysql/mysql_target.hpp"
#include "sink/targets/mysql/schema/generated_ddl.hpp"

#include <algorithm>
#include <future>
#include <set>

#include "changes/position.hpp"
#include "cli/terminal.hpp"
#include "mysql/quote.hpp"
#include "sink/sql_adapter.hpp"
#include "sink/targets/document_patcher.hpp"
#include "sink/targets/mysql/copy/replacement_tables.hpp"
#include "sink/targets/mysql/copy/table_creator.hpp"
#include "sink/targets/mysql/copy/write_ahead.hpp"
#include "sink/targets/mysql/rows/lane_plan.hpp"
#include "sink/targets/mysql/rows/row_writer.hpp"
#include "sink/targets/mysql/rows/table_cache.hpp"
#include "sink/targets/mysql/schema/databases.hpp"
#include "sink/targets/mysql/schema/table_check.hpp"
#include "sink/targets/mysql/session/grants.hpp"
#include "sink/targets/mysql/session/task_session.hpp"
#include "sink/targets/mysql/state/damaged_tables.hpp"
#include "sink/targets/mysql/state/first_copy.hpp"
#include "sink/targets/mysql/state/memory_tables.hpp"
#include "sink/targets/mysql/state/name_case.hpp"
#include "sink/targets/mysql/state/write_back_guard.hpp"
#include "sink/targets/mysql/undo/undo_rules.hpp"
#include "sink/targets/mysql/undo/undo_writer.hpp"
#include "sys/text/digest.hpp"
#include "sys/text/text.hpp"

namespace millrace::sink {
namespace my {
namespace {

using changes::Record;
using changes::StreamPosition;

// Parallel lanes cost an extra commit, so a smaller batch is faster on one connection.
constexpr std::size_t kFewestForLanes = 64;

bool is_past(std::string_view position, std::string_view other) {
  return StreamPosition(position).place().relate_to(StreamPosition(other).place()) ==
         changes::Relation::ahead;
}

// Whether the batch adds rows of a copy at most, and leaves that copy unfinished.
bool only_continues_copy(const Batch& batch) {
  return (batch.is_whole || batch.records.size() <= 1) && batch.next_state.has_unfinished_copy() &&
         std::ranges::none_of(batch.records, &Record::is_logged_change);
}

template <typename Call>
auto translating_errors(Call call) {
  try {
    return call();
  } catch (const mysql::Error& error) {
    if (is_transient(error)) throw Transient(error.what());
    throw;
  }
}

// Applies changes to a MySQL or MariaDB server, and stores the task's position in the same transaction.
class MysqlTarget final : public Target {
 public:
  MysqlTarget(mysql::Url url, TargetOptions options)
      : url_(std::move(url)), options_(std::move(options)), store_(options_.task) {}

  TaskState peek() override {
    WatchedConnection connection(url_);
    TaskState state = store_.peek(connection);
    if (!state.position.empty()) state.damaged = find_damaged_tables(connection, store_, memory_tables_);
    return state;
  }

  void note_recopy(const std::string& glob) override {
    WatchedConnection(url_).execute(store_.add(NoteKind::recopy, sys::digest(glob), glob) + "COMMIT");
  }

  void forget_recopies(const changes::CopyRequest& answered) override {
    translating_errors([&] {
      std::string sql;
      for (const auto& [item, glob] : store_.read(main(), NoteKind::recopy))
        sql += answered.covers(glob) ? store_.remove(NoteKind::recopy, item) : "";
      main().execute(sql + "COMMIT");
    });
  }

  TaskState open() override {
    return translating_errors([this] {
      undo_.reset();
      write_ahead_.reset();
      writers_.clear();
      replacements_.reset();
      creator_.disconnect();
      session_.reset();
      // The second connection writes to non-transactional tables, and writes ahead during a copy.
      const std::size_t connections = std::max(options_.jobs, 2U);
      session_.emplace(url_, options_, connections, last_guard_);
      std::vector<WatchedConnection*> all;
      for (std::size_t i = 0; i < connections; ++i) {
        all.push_back(&session_->connection(i));
        writers_.emplace_back(*all.back(), session_->largest_packet());
      }
      creator_.connect(all);
      write_ahead_.emplace(*session_, writers_);
      last_guard_ = session_->guard_id();
      replacements_.emplace(main(), store_,
                            IndexDeferral{options_.has_dead_letter, {all.begin() + 2, all.end()}});
      return recover();
    });
  }

  void begin_stream(const Record& start, const TableTest& is_replicated) override {
    translating_errors([this] { creator_.finish(); });
    stream_ = *start.start;
    is_replicated_ = is_replicated;
    tables_.begin_stream(stream_, [this](const changes::TableName& name) {
      return is_replicated_(replacements_->original_of(name));
    });
    translating_errors([this] {
      require_trigger_privilege(main());
      if (stream_.is_undo) require_all_foreign_keys_visible(main());
      if (!std::exchange(has_store_, true)) StateStore::create(main());
      if (!stream_.is_undo) write_back_.begin_stream(main(), store_, stream_);
      replacements_->resume_swaps();
      if (!stored_.has_unfinished_copy()) replacements_->end_copy();
    });
  }

  bool can_undo() const override { return true; }

  void begin_copy() override {
    translating_errors([this] {
      replacements_->end_copy();
      kept_tables_ = undo_copy(main(), store_);
    });
    tables_.forget_tables();
    lanes_done_.clear();
  }

  std::vector<changes::Ddl> statements_for(const changes::Ddl& record) const override {
    return mysql_statements(record, stream_);
  }

  void apply_ddl(const Record& record, const TaskState& next_state) override {
    if (is_of_copy(*record.ddl)) return translating_errors([&] { apply_copy_step(record); });
    const ReplicatedDdl change(*record.ddl, stream_, options_.source_zone, options_.definer);
    if (!change.is_replicated()) return;
    write_back_.check(change.statement(), record.time);
    tables_.forget_after(change.statement(), record.ddl->sql);
    try {
      translating_errors([&] {
        check_spellings(main(), store_, change);
        replacements_->prepare_for(change.statement());
        claim_new_columns(main(), store_, *record.ddl);
        next_state.is_copying() ? start_creating(change) : follow(change);
        notes_ += update_source_notes(store_, *record.ddl);
      });
    } catch (const SchemaMismatch& mismatch) {
      const std::string cause =
          fmt::format("{}, in: {}", mismatch.what(), quote_statement(*record.ddl, stream_));
      if (change.statement().kind == ddl::StatementKind::alter_table) throw NeedsCopy(cause);
      throw sys::Error(cause);
    }
  }

  // What a killed run's lanes have committed is known only up to a `commit` record, so then the batch stays
  // one.
  void write(const Batch& batch) override {
    if (stream_.is_undo) return translating_errors([&] { write_undo(batch); });
    write_with_patched_documents(batch, std::bind_front(&MysqlTarget::read_documents, this),
                                 std::bind_front(&MysqlTarget::write_rows, this),
                                 lanes_done_.empty() ? kDiffsAtOnce : SIZE_MAX);
  }

  void read_documents(const changes::DescribedTable& table, std::span<const changes::Value> ids,
                      const FoundDocument& found) {
    translating_errors([&] {
      std::string sql =
          fmt::format("SELECT _id, document FROM {} WHERE _id IN (",
                      tables_.bind(main(), table, replacements_->destination_of(table.name), false).quoted);
      for (const changes::Value& id : ids) {
        mysql::append_string(sql, id.text());
        sql += ',';
      }
      sql.back() = ')';
      main().query_each(sql, [&](mysql::RowView row) { found(row[0].value_or(""), row[1].value_or("")); });
    });
  }

  // A duplicate makes one connection wait for the other, and a dead-letter file means that some are expected.
  bool writes_ahead() const override { return options_.jobs > 1 && !options_.has_dead_letter; }

  void write_rows(const Batch& batch) {
    if (write_ahead_->take_written(batch.records)) return;
    translating_errors([&] {
      if (!batch.records.empty()) creator_.finish();
      drop_kept_tables(main(), store_, kept_tables_);
      if (!only_continues_copy(batch)) replacements_->await_index_builds();
      std::vector<BoundChange> changes = bind(batch.records, batch.next_state);
      if (!batch.following.empty() && write_with_following(changes, batch)) return;
      if (suits_lanes(batch, changes)) write_in_lanes(changes, batch.next_state);
      if (!lanes_done_.empty()) drop_committed_changes(changes, batch);
      const auto unsafe = std::ranges::stable_partition(
          changes, [](const BoundChange& change) { return change.table->is_transactional; });
      write_on_main({changes.begin(), unsafe.begin()}, batch);
      if (!unsafe.empty()) write_without_transaction(unsafe, batch);
    });
  }

  void commit(const TaskState& state) override {
    translating_errors([&] {
      if (undo_) undo_->finish();
      const bool ends_copy = stored_.is_copying() && !state.is_copying();
      if (ends_copy) creator_.finish();
      const bool ends_lanes =
          !lanes_done_.empty() && (plan_.through.empty() || !is_past(plan_.through, state.position));
      if (ends_copy) tables_.forget_tables();
      WatchedConnection& connection = write_ahead_->connection();
      if (state.position != stored_.position) tables_.check_foreign_keys(connection);
      std::string sql = notes_;
      // The position now says that the damaged tables will be copied again.
      for (const DamagedTable& table : stored_.damaged) sql += state.damaged.empty() ? table.reset : "";
      sql += memory_tables_.update_notes(connection, store_) + store_.save(state);
      if (ends_copy) sql += store_.clear(NoteKind::copied) + store_.clear(NoteKind::rows);
      sql += ends_lanes ? store_.clear(NoteKind::lane) : save_round_robin();
      if (has_ddl_note_) sql += store_.clear(NoteKind::ddl);
      if (has_ddl_note_ || ends_copy) sql += store_.clear(NoteKind::definition);
      if (!nontransactional_tables_.empty()) sql += store_.clear(NoteKind::unsafe);
      connection.execute(sql + "COMMIT" + (cleanup_.empty() ? "" : ";" + cleanup_));
      stored_ = state;
      if (ends_lanes) lanes_done_.clear();
      if (advanced_plan_) plan_ = std::move(*advanced_plan_);
      forget_transaction();
      if (!state.has_unfinished_copy()) replacements_->end_copy();
    });
  }

  void rollback() override {
    translating_errors([this] {
      main().execute("ROLLBACK");
      write_ahead_->rollback();
    });
    if (!nontransactional_tables_.empty()) fail_half_applied();
    forget_transaction();
  }

  void idle() override {
    if (session_->is_broken()) throw Transient(url_.text() + ": the connection was lost");
  }

 private:
  WatchedConnection& main() { return session_->connection(0); }

  // The server compares a foreign key with its parent, so a table that has one waits for the tables before
  // it. So does every table if names can differ only in case, since check_spellings() looks for the earlier
  // one.
  void start_creating(const ReplicatedDdl& change) {
    const bool is_independent = change.statement().kind == ddl::StatementKind::create_table &&
                                !ddl::may_name(change.record().sql, "REFERENCES") &&
                                !main().traits().folds_names;
    if (is_independent && kept_tables_.empty() && options_.jobs > 1) return creator_.start(change.record());
    creator_.finish();
    create(main(), change, kept_tables_);
  }

  void create(WatchedConnection& connection, const ReplicatedDdl& change, KeptTables& kept) const try {
    create_for_copy(connection, store_, change, kept);
  } catch (const SchemaMismatch& mismatch) {
    sys::fail("{}; give the target an empty table that is like it, and run the same line again",
              mismatch.what());
  }

  void apply_copy_step(const Record& record) {
    creator_.finish();
    const auto forget_definitions = [&] {
      for (const changes::SchemaChange& change : *record.ddl->changes) {
        for (const ddl::Name& table : {change.name, replacements_->destination_of(change.name)}) {
          tables_.forget_definition(table);
          if (change.kind == changes::SchemaChange::Kind::finish_copy) memory_tables_.touch(table);
        }
      }
    };
    for (const changes::SchemaChange& change : *record.ddl->changes) {
      if (write_back_.is_active()) write_back_.check(change.name, record.time);
    }
    forget_definitions();
    replacements_->apply(*record.ddl, stream_, options_.user_alters_tables || !carries_ddl(stream_));
    forget_definitions();
  }

  void follow(const ReplicatedDdl& change) {
    const TableTest is_replicated = for_folded_names(main(), store_, stream_, is_replicated_);
    if (const auto statements = replace_database_statement(main(), change, is_replicated)) {
      for (const changes::Ddl& each : *statements) ReplicatedDdl(each, stream_, "").run(main());
      return;
    }
    memory_tables_.touch(main(), store_, change);
    change.run_once(main(), store_, task_tag(options_.task));
    has_ddl_note_ = true;
    cleanup_ = change.cleanup(task_tag(options_.task));
  }

  void write_undo(const Batch& batch) {
    if (!undo_) undo_.emplace(main(), writers_[0], options_.has_dead_letter);
    undo_->write(bind_undo(main(), tables_, batch.records), batch.reject);
  }

  void forget_transaction() {
    undo_.reset();
    write_ahead_->end_transaction();
    cascaded_.clear();
    has_ddl_note_ = false;
    cleanup_.clear();
    advanced_plan_.reset();
    notes_.clear();
    nontransactional_tables_.clear();
  }

  TaskState recover() {
    const bool had_store = std::exchange(has_store_, StateStore::exists(main()));
    tables_.forget_tables();
    lanes_done_.clear();
    stored_ = {};
    if (!has_store_ && !had_store) return stored_;
    if (!has_store_) StateStore::create(main());
    has_store_ = true;
    stored_ = store_.read(main());
    for (const auto& [lane, plan] : store_.read(main(), NoteKind::lane)) {
      plan_ = LanePlan::decode(plan);
      lanes_done_.insert(sys::to_number<std::size_t>(lane).value_or(0));
    }
    replacements_->load();
    std::vector<DamagedTable> damaged = find_damaged_tables(main(), store_, memory_tables_);
    main().execute("COMMIT");
    // A new process restarts a copy that has no position yet, which empties the damaged tables anyway.
    if (!stored_.is_copying()) {
      stored_.damaged = std::move(damaged);
    } else if (had_store && !damaged.empty()) {
      sys::fail("{}; the same line will start the copy again", damaged[0].cause);
    }
    forget_transaction();
    return stored_;
  }

  [[noreturn]] void fail_half_applied() const {
    const DamagedTable table = half_written_table(store_, *nontransactional_tables_.begin());
    if (stored_.is_copying()) sys::fail("{}; the same line will start the copy again", table.cause);
    sys::fail("{}", table.describe());
  }

  // Pairs each row change with its target table. `table` records are bound too, so that an unsuitable table
  // is refused before its first row.
  std::vector<BoundChange> bind(std::span<const Record> records, const TaskState& next_state) {
    std::vector<BoundChange> changes;
    changes.reserve(records.size());
    for (const Record& record : records) {
      if (record.op == changes::Op::commit) cascaded_.clear();
      if (record.table == nullptr) continue;
      const bool is_read = record.op == changes::Op::read;
      const bool is_same = !changes.empty() && changes.back().record->table == record.table &&
                           (changes.back().record->op == changes::Op::read) == is_read;
      const TableBinding& table =
          is_same ? *changes.back().table
                  : tables_.bind(main(), *record.table, replacements_->destination_of(record.table->name),
                                 is_read || next_state.is_copying());
      if (!record.is_row() || !table.takes_rows) continue;
      if (write_back_.is_active()) write_back_.check(record.table->name, record.time);
      if (table.is_in_memory && !is_same) memory_tables_.touch(table.name);
      changes.push_back({&record, &table, record.op == changes::Op::delete_ && may_be_gone(record, table)});
    }
    return changes;
  }

  // Returns whether an earlier delete in the same transaction may have cascaded to this row, and records this
  // delete for the rows that follow.
  bool may_be_gone(const Record& deletion, const TableBinding& table) {
    if (!table.foreign_keys.group || stream_.flavor == "mariadb") return false;
    // Without a key, a row that is not found may only have had a column set to NULL.
    const bool is_in_reach = table.foreign_keys.is_deleted_with_parent &&
                             cascaded_.contains(*table.foreign_keys.group) &&
                             (table.has_key(deletion.before) || !table.foreign_keys.is_nulled_with_parent);
    // Even a delete without checks counts: MySQL 9.6 logs the cascade itself, and then the same row again.
    if (!table.foreign_keys.referenced.empty()) cascaded_.insert(*table.foreign_keys.group);
    return is_in_reach;
  }

  void write_on_main(std::span<const BoundChange> changes, const Batch& batch) {
    std::vector<BoundChange> accepted;
    // A batch that has written to a non-transactional table cannot be rolled back and retried row by row, so
    // it goes row by row from the start.
    if (batch.singly || !nontransactional_tables_.empty()) {
      std::set<const Record*> rejected;
      writers_[0].write_singly(changes, [&](const Record& change, const std::string& cause) {
        batch.reject(change, cause);
        rejected.insert(&change);
      });
      std::ranges::copy_if(changes, std::back_inserter(accepted),
                           [&](const BoundChange& change) { return !rejected.contains(change.record); });
      changes = accepted;
    } else {
      writers_[0].write_merged(changes);
    }
    if (batch.next_state.is_copying()) notes_ += count_copied(store_, 0, changes);
  }

  // Writes a copy's rows on the main connection, and at the same time those of the next transaction on the
  // second. Returns false, with nothing written, if the rows must go the ordinary way.
  bool write_with_following(std::span<const BoundChange> changes, const Batch& batch) {
    const std::vector<BoundChange> following = bind(batch.following, batch.next_state);
    if (!lanes_done_.empty() || !WriteAhead::are_independent(changes) ||
        !WriteAhead::are_independent(following))
      return false;
    tables_.check_foreign_keys(main());  // Otherwise commit() might do so, and wait for a lock.
    return write_ahead_->write(changes, following, batch.following);
  }

  bool suits_lanes(const Batch& batch, std::span<const BoundChange> changes) const {
    // After a crash, only the order of positions tells which changes the lanes have committed. That fails
    // during a resumable copy, which the next run may divide differently.
    const bool may_split = batch.next_state.is_copying() ||
                           (options_.order != Order::transaction && !stored_.has_unfinished_copy() &&
                            !batch.next_state.has_unfinished_copy() &&
                            StreamPosition(batch.next_state.position).place().is_ordered());
    return may_split && options_.jobs > 1 && batch.is_whole && !batch.singly && lanes_done_.empty() &&
           changes.size() >= kFewestForLanes && std::ranges::all_of(changes, [](const BoundChange& change) {
             return change.table->is_transactional;
           });
  }

  void write_in_lanes(std::span<const BoundChange> changes, const TaskState& next_state) {
    plan_ = LanePlan::make(changes, options_.order, options_.jobs, next_state.position);
    std::vector<std::vector<BoundChange>> shares(plan_.lanes);
    LanePlan assigner = plan_;
    for (std::size_t i = 0; i < changes.size(); ++i)
      shares[assigner.assign(changes[i], i, changes.size())].push_back(changes[i]);
    if (std::ranges::count(shares, changes.size(), &std::vector<BoundChange>::size) > 0) return;
    const std::string plan = plan_.encode();
    std::map<std::size_t, std::future<bool>> outcomes;
    for (std::size_t lane = 0; lane < shares.size(); ++lane) {
      if (shares[lane].empty()) continue;
      outcomes[lane] =
          std::async(std::launch::async, [&, lane] { return write_lane(lane, shares[lane], plan); });
    }
    for (auto& [lane, committed] : outcomes) {
      if (committed.get()) lanes_done_.insert(lane);
    }
  }

  // Returns false if the lane was rolled back. Its changes then go to the main connection, which cannot
  // deadlock with other lanes and can find the row that failed.
  bool write_lane(std::size_t lane, std::span<const BoundChange> share, const std::string& plan) {
    WatchedConnection& connection = session_->connection(lane);
    try {
      writers_[lane].write_merged(share);
      const std::string counts = plan_.through.empty() ? count_copied(store_, lane, share) : "";
      connection.execute(counts + store_.add(NoteKind::lane, std::to_string(lane), plan) + "COMMIT");
      return true;
    } catch (const Rejected&) {
      connection.execute("ROLLBACK");
    } catch (const mysql::Error& error) {
      if (!is_deadlock(error)) throw;
      connection.execute("ROLLBACK");
    }
    return false;
  }

  void drop_committed_changes(std::vector<BoundChange>& changes, const Batch& batch) {
    if (!advanced_plan_) advanced_plan_ = plan_;
    const Record* end = covered_end(batch);
    std::vector<BoundChange> left;
    for (std::size_t i = 0; i < changes.size(); ++i) {
      const bool is_later_read = !plan_.through.empty() && changes[i].record->op == changes::Op::read;
      if (changes[i].record >= end || is_later_read ||
          !lanes_done_.contains(advanced_plan_->assign(changes[i], i, changes.size())))
        left.push_back(changes[i]);
    }
    changes = std::move(left);
  }

  // After a crash, a commit may cover only the start of the planned batch. This saves the round-robin state,
  // so that the next batch continues from there.
  std::string save_round_robin() const {
    std::string sql;
    if (!advanced_plan_) return sql;
    for (const std::size_t lane : lanes_done_)
      sql += store_.add(NoteKind::lane, std::to_string(lane), advanced_plan_->encode());
    return sql;
  }

  // Returns the end of the records that the stored lane plan covers.
  const Record* covered_end(const Batch& batch) const {
    const Record* end = batch.records.data();
    if (plan_.through.empty() || !is_past(batch.next_state.position, plan_.through))
      return end + batch.records.size();
    for (const Record& record : batch.records) {
      if (record.op != changes::Op::commit) continue;
      if (is_past(record.position, plan_.through)) break;
      end = &record;
    }
    return end;
  }

  // Commits a note that names the tables before writing to them. The commit of the position clears the note,
  // so a note that survives a crash shows that a table may be half-written.
  void write_without_transaction(std::span<const BoundChange> changes, const Batch& batch) {
    WatchedConnection& connection = session_->connection(1);
    std::string notes;
    for (const BoundChange& change : changes) {
      const ddl::Name& name = change.record->table->name;
      if (nontransactional_tables_.insert(name).second) notes += note_unsafe_table(store_, name);
    }
    if (batch.next_state.is_copying()) notes += count_copied(store_, 1, changes);
    connection.execute(notes + "COMMIT");
    const auto is_read = [](const BoundChange& change) { return change.record->op == changes::Op::read; };
    if (!batch.next_state.is_copying() && !std::ranges::all_of(changes, is_read)) {
      write_irreversible_changes(changes, batch);
    } else {
      try {
        writers_[1].write_merged(changes);
      } catch (const Rejected& refusal) {
        sys::fail("copy {}: {}", changes[0].table->name.text(), refusal.what());
      }
    }
    connection.execute("COMMIT");
  }

  // These writes cannot be rolled back, so each change is its own statement and a failure names its row. The
  // exception is a busy keyless table, where each statement would scan the table: its changes are merged,
  // unless a dead-letter file needs to know which row failed.
  void write_irreversible_changes(std::span<const BoundChange> changes, const Batch& batch) {
    const std::set<const TableBinding*> keyless =
        options_.has_dead_letter ? std::set<const TableBinding*>() : busy_keyless_tables(changes);
    const auto is_merged = [&](const BoundChange& change) { return keyless.contains(change.table); };
    while (!changes.empty()) {
      const bool merges = is_merged(changes[0]);
      const auto end = std::ranges::find(changes, !merges, is_merged);
      const std::span<const BoundChange> run(changes.begin(), end);
      changes = {end, changes.end()};
      try {
        merges ? writers_[1].write_merged(run) : writers_[1].write_singly(run, batch.reject);
      } catch (const Rejected& refusal) {
        cli::say(fmt::format("a change to {} was rejected: {}", run[0].table->name.text(), refusal.what()));
        fail_half_applied();
      }
    }
  }

  mysql::Url url_;
  TargetOptions options_;
  StateStore store_;
  std::optional<TaskSession> session_;
  std::optional<ReplacementTables> replacements_;
  std::vector<RowWriter> writers_;  // One for each connection.
  std::uint64_t last_guard_ = 0;
  bool has_store_ = false;
  TaskState stored_;
  changes::Start stream_;
  TableTest is_replicated_;
  TableCache tables_;
  WriteBackGuard write_back_;
  MemoryTables memory_tables_;
  KeptTables kept_tables_;
  // Its threads use the members above, so it must come after them.
  TableCreator creator_{[this](WatchedConnection& connection, const changes::Ddl& statement) {
    KeptTables none;
    create(connection, {statement, stream_, options_.source_zone, options_.definer}, none);
    connection.execute("COMMIT");
  }};

  // The current lane plan, and its lanes that have committed changes past the stored position.
  LanePlan plan_;
  std::set<std::size_t> lanes_done_;

  // It must be destroyed before `replacements_`, which waits for index builds that its locks may block.
  std::optional<WriteAhead> write_ahead_;

  // State of the open transaction.
  std::optional<UndoWriter> undo_;
  bool has_ddl_note_ = false;
  std::string cleanup_;
  // `plan_`, with its round-robin state advanced past the changes so far.
  std::optional<LanePlan> advanced_plan_;
  std::string notes_;  // The SQL for notes that are committed with the position.
  std::set<ddl::Name> nontransactional_tables_;
  // The foreign key groups in which the source's transaction has deleted a parent row.
  std::set<changes::TableName> cascaded_;
};

}  // namespace
}  // namespace my

std::unique_ptr<Target> make_mysql_target(const mysql::Url& url, const TargetOptions& options) {
  return std::make_unique<my::MysqlTarget>(url, options);
}

}  // namespace millrace::sink
