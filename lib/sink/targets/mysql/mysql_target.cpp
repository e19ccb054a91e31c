#include "sink/targets/mysql/mysql_target.hpp"

#include <algorithm>
#include <future>
#include <set>

#include "changes/position.hpp"
#include "cli/terminal.hpp"
#include "sink/dialect.hpp"
#include "sink/targets/mysql/rows/lane_plan.hpp"
#include "sink/targets/mysql/rows/row_writer.hpp"
#include "sink/targets/mysql/rows/table_cache.hpp"
#include "sink/targets/mysql/schema/databases.hpp"
#include "sink/targets/mysql/schema/table_check.hpp"
#include "sink/targets/mysql/session/task_session.hpp"
#include "sink/targets/mysql/state/first_copy.hpp"
#include "sink/targets/mysql/state/memory_tables.hpp"
#include "sink/targets/mysql/state/name_case.hpp"
#include "sink/targets/mysql/state/write_back_guard.hpp"
#include "sys/text/text.hpp"

namespace millrace::sink {
namespace my {
namespace {

using changes::Record;
using changes::StreamPosition;

// Lanes cost a commit more, which a small batch does not earn back.
constexpr std::size_t kFewestForLanes = 64;

bool is_past(std::string_view position, std::string_view other) {
  return StreamPosition(position).relate_to(StreamPosition(other)) == changes::Relation::ahead;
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

class MysqlTarget final : public Target {
 public:
  MysqlTarget(mysql::Url url, TargetOptions options)
      : url_(std::move(url)), options_(std::move(options)), store_(options_.task) {}

  TaskState peek() override {
    WatchedConnection connection(url_);
    return store_.peek(connection);
  }

  TaskState open() override {
    return translating_errors([this] {
      writers_.clear();
      session_.reset();
      // The second writes to tables without transactions.
      const std::size_t connections = std::max(options_.jobs, 2U);
      session_.emplace(url_, options_, connections, last_guard_);
      for (std::size_t i = 0; i < connections; ++i)
        writers_.emplace_back(session_->connection(i), session_->largest_packet());
      last_guard_ = session_->guard_id();
      return recover();
    });
  }

  void begin_stream(const Record& start, const TableTest& is_replicated) override {
    stream_ = *start.start;
    is_replicated_ = is_replicated;
    catalog_.begin_stream(stream_, is_replicated);
    translating_errors([this] {
      require_sight_of_triggers(main());
      if (!std::exchange(has_store_, true)) StateStore::create(main());
      write_back_.begin_stream(main(), store_, stream_);
    });
  }

  void begin_copy() override {
    translating_errors([this] { undo_copy(main(), store_); });
    catalog_.forget_tables();
    lanes_done_.clear();
  }

  void apply_ddl(const Record& record, const TaskState& next_state) override {
    const ReplicatedDdl change(*record.ddl, stream_, options_.source_zone);
    if (!change.is_wanted()) return;
    write_back_.check(change.statement(), record.time);
    catalog_.forget_after(change.statement(), record.ddl->sql);
    try {
      translating_errors([&] {
        check_spellings(main(), store_, change);
        next_state.is_copying() ? create_for_copy(main(), store_, change) : follow(change);
      });
    } catch (const SchemaMismatch& divergence) {
      if (next_state.is_copying())
        sys::fail("{}; give the target an empty table that is like it, and run the same line again",
                  divergence.what());
      sys::fail(
          "{}, in: {}; bring the target's table and its rows to what the statement left on the source, then "
          "run "
          "row-sink --ddl skip on a stream --until {}",
          divergence.what(), quote_statement(*record.ddl, stream_), sys::shell_quote(next_state.position));
    }
  }

  void write(const Batch& batch) override {
    translating_errors([&] {
      std::vector<BoundChange> changes = bind(batch);
      if (suits_lanes(batch, changes)) write_in_lanes(changes, batch.next_state);
      if (!lanes_done_.empty()) drop_what_lanes_did(changes, batch);
      const auto unsafe = std::ranges::stable_partition(
          changes, [](const BoundChange& change) { return change.table->is_transactional; });
      write_on_main({changes.begin(), unsafe.begin()}, batch);
      if (!unsafe.empty()) write_without_transaction(unsafe, batch);
    });
  }

  void commit(const TaskState& state) override {
    translating_errors([&] {
      const bool ends_copy = stored_.is_copying() && !state.is_copying();
      const bool ends_lanes =
          !lanes_done_.empty() && (plan_.through.empty() || !is_past(plan_.through, state.position));
      if (ends_copy) catalog_.forget_tables();
      if (!state.is_copying()) catalog_.check_foreign_keys(main());
      std::string sql = copy_counts_ + memory_tables_.take_notes(main(), store_) + store_.save(state);
      if (ends_copy) sql += store_.clear(NoteKind::copied) + store_.clear(NoteKind::rows);
      sql += ends_lanes ? store_.clear(NoteKind::lane) : note_turns();
      if (has_intent_) sql += store_.clear(NoteKind::ddl);
      if (has_intent_ || ends_copy) sql += store_.clear(NoteKind::definition);
      if (!unsafe_tables_.empty()) sql += store_.clear(NoteKind::unsafe);
      main().execute(sql + "COMMIT" + (cleanup_.empty() ? "" : ";" + cleanup_));
      stored_ = state;
      if (ends_lanes) lanes_done_.clear();
      if (dealt_) plan_ = std::move(*dealt_);
      forget_transaction();
    });
  }

  void rollback() override {
    translating_errors([this] { main().execute("ROLLBACK"); });
    if (!unsafe_tables_.empty()) fail_half_applied();
    forget_transaction();
  }

  void idle() override {
    if (session_->is_broken()) throw Transient(url_.text() + ": the connection was lost");
  }

 private:
  WatchedConnection& main() { return session_->connection(0); }

  void follow(const ReplicatedDdl& change) {
    const TableTest is_replicated = for_folded_names(main(), store_, stream_, is_replicated_);
    if (const auto statements = spare_own_objects(main(), change, is_replicated)) {
      for (const changes::Ddl& each : *statements) ReplicatedDdl(each, stream_, "").run(main());
      return;
    }
    memory_tables_.touch(main(), store_, change);
    change.run_once(main(), store_, task_tag(options_.task));
    has_intent_ = true;
    cleanup_ = change.cleanup(task_tag(options_.task));
  }

  void forget_transaction() {
    cascaded_.clear();
    has_intent_ = false;
    cleanup_.clear();
    dealt_.reset();
    copy_counts_.clear();
    unsafe_tables_.clear();
  }

  TaskState recover() {
    const bool was_unsafe = !unsafe_tables_.empty();
    const bool had_store = std::exchange(has_store_, StateStore::exists(main()));
    catalog_.forget_tables();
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
    const Notes unsafe = store_.read(main(), NoteKind::unsafe);
    const std::optional<ddl::Name> emptied = memory_tables_.recover(main(), store_);
    main().execute("COMMIT");
    for (const auto& [table, nothing] : unsafe) unsafe_tables_.insert(table);
    // A new process starts an interrupted copy again, and that empties the table.
    if (!unsafe.empty() && (was_unsafe || !stored_.is_copying())) fail_half_applied();
    if (emptied && (had_store || !stored_.is_copying())) fail_emptied(*emptied);
    forget_transaction();
    return stored_;
  }

  [[noreturn]] void fail_emptied(const ddl::Name& table) const {
    if (stored_.is_copying())
      sys::fail(
          "the target has lost the rows of its MEMORY table {}; the same line will start the copy again",
          table.text());
    sys::fail(
        "{} is a MEMORY table, and has lost its rows on the target, as a restart of that server makes it; "
        "put back "
        "those that it had at the task's position, or start a new task from a snapshot. If it may stay "
        "empty, "
        "run on the target: {}",
        table.text(), store_.remove(NoteKind::memory, table.quoted()));
  }

  [[noreturn]] void fail_half_applied() const {
    const std::string tables = sys::join(std::vector(unsafe_tables_.begin(), unsafe_tables_.end()), ", ");
    if (stored_.is_copying())
      sys::fail("the copy of {} was interrupted; the same line will start it again", tables);
    sys::fail(
        "{} has no transactions on the target, and may hold some of the changes that follow the task's "
        "position; put it back as it was there, or copy it anew, and then run on the target: {}",
        tables, store_.clear(NoteKind::unsafe));
  }

  // A table is looked at as soon as it is described, so one that is unfit is refused before any row.
  std::vector<BoundChange> bind(const Batch& batch) {
    std::vector<BoundChange> changes;
    changes.reserve(batch.records.size());
    for (const Record& record : batch.records) {
      if (record.op == changes::Op::commit) cascaded_.clear();
      if (record.table == nullptr) continue;
      const bool is_same = !changes.empty() && changes.back().record->table == record.table;
      const TableBinding& table = is_same
                                      ? *changes.back().table
                                      : catalog_.bind(main(), *record.table, batch.next_state.is_copying());
      if (!record.is_row()) continue;
      if (write_back_.is_active()) write_back_.check(table.name, record.time);
      if (table.is_in_memory && !is_same) memory_tables_.touch({table.name.db, table.name.table});
      changes.push_back({&record, &table, record.op == changes::Op::delete_ && may_be_gone(record, table)});
    }
    return changes;
  }

  // Whether an earlier delete of the same transaction may have cascaded to this row. It also notes this one.
  bool may_be_gone(const Record& deletion, const TableBinding& table) {
    if (!table.foreign_keys.family || stream_.flavor == "mariadb") return false;
    // Without a key, a row that is not found may only have had a column set to NULL.
    const bool is_in_reach = table.foreign_keys.is_deleted_with_parent &&
                             cascaded_.contains(*table.foreign_keys.family) &&
                             (table.has_key(deletion.before) || !table.foreign_keys.is_nulled_with_parent);
    if (table.affects_children(deletion)) cascaded_.insert(*table.foreign_keys.family);
    return is_in_reach;
  }

  void write_on_main(std::span<const BoundChange> changes, const Batch& batch) {
    std::vector<BoundChange> accepted;
    // A second try is out of the question once a table without transactions has been touched.
    if (batch.singly || !unsafe_tables_.empty()) {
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
    if (batch.next_state.is_copying()) copy_counts_ += count_copied(store_, 0, changes);
  }

  bool suits_lanes(const Batch& batch, std::span<const BoundChange> changes) const {
    // After a crash, only the order of positions tells which changes the lanes have committed.
    const bool may_split =
        batch.next_state.is_copying() || (options_.order != Order::transaction &&
                                          StreamPosition(batch.next_state.position).place().is_ordered());
    return may_split && options_.jobs > 1 && batch.is_whole && !batch.singly && lanes_done_.empty() &&
           changes.size() >= kFewestForLanes && std::ranges::all_of(changes, [](const BoundChange& change) {
             return change.table->is_transactional;
           });
  }

  void write_in_lanes(std::span<const BoundChange> changes, const TaskState& next_state) {
    plan_ = LanePlan::make(changes, options_.order, options_.jobs, next_state.position);
    std::vector<std::vector<BoundChange>> shares(plan_.lanes);
    LanePlan dealer = plan_;
    for (std::size_t i = 0; i < changes.size(); ++i)
      shares[dealer.deal(changes[i], i, changes.size())].push_back(changes[i]);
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

  // What a lane cannot commit is left for the main connection, which has no rival and can find the cause.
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

  void drop_what_lanes_did(std::vector<BoundChange>& changes, const Batch& batch) {
    if (!dealt_) dealt_ = plan_;
    const Record* end = covered_end(batch);
    std::vector<BoundChange> left;
    for (std::size_t i = 0; i < changes.size(); ++i) {
      if (changes[i].record >= end || !lanes_done_.contains(dealt_->deal(changes[i], i, changes.size())))
        left.push_back(changes[i]);
    }
    changes = std::move(left);
  }

  // After a crash, a commit may cover only the start of the planned batch. The next takes up the turns there.
  std::string note_turns() const {
    std::string sql;
    if (!dealt_) return sql;
    for (const std::size_t lane : lanes_done_)
      sql += store_.add(NoteKind::lane, std::to_string(lane), dealt_->encode());
    return sql;
  }

  // Where the records end that were part of the planned batch.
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

  // The note that is committed first is cleared by the commit of the position.
  void write_without_transaction(std::span<const BoundChange> changes, const Batch& batch) {
    WatchedConnection& connection = session_->connection(1);
    std::string notes;
    for (const BoundChange& change : changes) {
      const std::string name = change.table->name.text();
      if (unsafe_tables_.insert(name).second) notes += store_.add(NoteKind::unsafe, name, "");
    }
    if (batch.next_state.is_copying()) notes += count_copied(store_, 1, changes);
    connection.execute(notes + "COMMIT");
    if (!batch.next_state.is_copying()) {
      write_unsafe_changes(changes, batch);
    } else {
      try {
        writers_[1].write_merged(changes);
      } catch (const Rejected& refusal) {
        sys::fail("copy {}: {}", changes[0].table->name.text(), refusal.what());
      }
    }
    connection.execute("COMMIT");
  }

  // Nothing can be taken back, so changes go singly, where the one that fails is known. Only those that would
  // each read a whole table are merged, if a failure would end the run anyway.
  void write_unsafe_changes(std::span<const BoundChange> changes, const Batch& batch) {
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
  std::vector<RowWriter> writers_;  // One for each connection.
  std::uint64_t last_guard_ = 0;
  bool has_store_ = false;
  TaskState stored_;
  changes::Start stream_;
  TableTest is_replicated_;
  TableCache catalog_;
  WriteBackGuard write_back_;
  MemoryTables memory_tables_;

  // The lanes of `plan_` that have committed changes beyond the stored position.
  LanePlan plan_;
  std::set<std::size_t> lanes_done_;

  // Of the open transaction.
  bool has_intent_ = false;
  std::string cleanup_;
  std::optional<LanePlan> dealt_;  // `plan_`, after the changes so far have had their turns.
  std::string copy_counts_;
  std::set<std::string> unsafe_tables_;
  std::set<changes::TableName> cascaded_;  // The families in which the source's transaction deleted a parent.
};

}  // namespace
}  // namespace my

std::unique_ptr<Target> make_mysql_target(const mysql::Url& url, const TargetOptions& options) {
  return std::make_unique<my::MysqlTarget>(url, options);
}

}  // namespace millrace::sink
