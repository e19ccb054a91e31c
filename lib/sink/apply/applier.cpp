#include "sink/apply/applier.hpp"

#include "ddl/lexer.hpp"
#include "mysql/system_schemas.hpp"
#include "sink/dialect.hpp"
#include "sink/sql_adapter.hpp"
#include "source/filter.hpp"
#include "sys/text/text.hpp"

namespace millrace::sink {
namespace {

using changes::Op;
using changes::Record;

constexpr auto kPollInterval = std::chrono::milliseconds(50);
constexpr auto kRateLimitedBatchAge = std::chrono::milliseconds(200);
constexpr auto kIdleInterval = std::chrono::seconds(1);
constexpr auto kRetryTimeForFiniteInput = std::chrono::minutes(1);

// The tables whose rows or definitions the statement changes, by their names before it.
std::vector<changes::TableName> tables_changed_by(const changes::Ddl& record, const changes::Start& stream) {
  using Kind = changes::SchemaChange::Kind;
  std::vector<changes::TableName> tables;
  if (!record.changes && !has_mysql_text(record)) return tables;
  for (const changes::SchemaChange& change : changes_of(record, stream, {})) {
    const bool is_mendable = change.kind == Kind::alter || change.kind == Kind::rename ||
                             change.kind == Kind::truncate || change.kind == Kind::unlogged_rows;
    if (is_mendable && std::ranges::count(tables, change.name) == 0) tables.push_back(change.name);
  }
  return tables;
}

// Says where a failure lies for which no transaction can be named.
std::string place_after(const TaskState& stored) {
  if (stored.position.empty()) return "at the start of the stream";
  return fmt::format("after {}", changes::PositionParts::split(stored.position).place);
}

}  // namespace

changes::Renamer ApplierOptions::renamer() const {
  return [rules = renames](const changes::TableName& name) { return rules.apply(name); };
}

Applier::Applier(BlockInput& input, Target& target, Monitor& monitor, Clock& clock, ApplierOptions options)
    : input_(input),
      target_(target),
      monitor_(monitor),
      clock_(clock),
      options_(std::move(options)),
      committer_(target, monitor, clock,
                 {.dead_letter = options_.dead_letter,
                  .gives_up = [this](sys::Duration failing) { return gives_up(failing); },
                  .warn = options_.warn}),
      continuity_(committer_.stored(), options_.renames.rules(), options_.ddl == DdlPolicy::skip),
      backlog_(options_.renamer()) {
  continuity_.add_mappings(options_.mappings);
}

bool Applier::gives_up(sys::Duration failing) const {
  if (options_.retry_for) return failing >= *options_.retry_for;
  return failing >= kRetryTimeForFiniteInput && (stream_.is_bounded || input_.is_finite());
}

void Applier::apply() {
  try {
    apply_input();
  } catch (const Stop& stop) {
    fail_at(stop);
  } catch (const std::bad_alloc&) {
    sys::fail("{}", sys::out_of_memory("a statement or row " + place_after(committer_.stored())));
  } catch (const ddl::StatementTooLong& error) {
    sys::fail("{}, {}; start a new task from a copy", place_after(committer_.stored()), error.what());
  }
}

void Applier::fail_at(const Stop& stop) {
  if (options_.is_dry_run) sys::fail("{}", stop.what());

  TaskState state = committer_.stored();
  const std::string message = note_stop(stop, stream_, options_.task, state);
  try {
    if (state != committer_.stored()) committer_.commit_notes(std::move(state));
  } catch (const sys::Error& error) {
    sys::fail("{}; and then: {}", stop.what(), error.what());
  }
  sys::fail("{}", message);
}

void Applier::apply_input() {
  std::exception_ptr fault;
  try {
    consume();
  } catch (const sys::Error&) {
    if (!committer_.is_usable()) throw;
    fault = std::current_exception();
  }
  if (phase_ != Phase::copy) flush();
  committer_.retrying([this] { target_.close(); });
  if (fault) std::rethrow_exception(fault);
  if (is_at_until_) drain_input();
}

// Reads a bounded stream to its end, since its writer, such as zstdcat, would fail on a closed pipe.
void Applier::drain_input() {
  try {
    while (stream_.is_bounded && !input_.is_exhausted() && !monitor_.is_stopping())
      input_.take(kPollInterval);
  } catch (const sys::Error&) {
    // Damage after --until does not affect the result.
  }
}

void Applier::consume() {
  while (!is_at_until_ && wait_while_paused()) {
    const auto block = input_.take(backlog_.has_closed_rows() ? sys::Duration::zero() : kPollInterval);
    add_time_to(&ApplyStatus::reading);
    if (block) {
      wait_while_paused();  // A pause may have begun during the wait.
      accept(block);
    } else if (input_.is_exhausted()) {
      break;
    } else if (backlog_.has_closed_rows()) {
      flush();
    }
    if (!backlog_.has_closed_rows()) run_idle_work();
    backlog_.trim();
    add_time_to(&ApplyStatus::batching);
  }
  if (undo_) sys::fail("the undo was cut short, so nothing was undone");
  if (phase_ == Phase::copy) sys::fail("the first copy was cut short; the same line will start it again");
  if (is_at_until_ || monitor_.is_stopping()) return;
  if (!has_seen_stream_)
    sys::fail("standard input holds no stream; pipe {} into row-sink", continuity_.fetch_program());
  if (phase_ != Phase::between_streams) {
    // Only the source program knows whether a rerun of the same command would stop at the same place.
    sys::fail(
        "the stream was cut short, after its whole transactions were applied; "
        "if the program that wrote it named a cause, remove that before you run the line again");
  }
  continuity_.end_input();
  if (options_.until) options_.until->report_shortfall(continuity_.state().position);
}

// Returns false if the run must stop.
bool Applier::wait_while_paused() {
  while (monitor_.is_paused() && !monitor_.is_stopping()) {
    run_idle_work();
    clock_.sleep(kPollInterval);
    timed_until_ = clock_.now();
  }
  return !monitor_.is_stopping();
}

// Returns false if the run must stop. Transactions that have already passed the limit are committed
// meanwhile.
bool Applier::wait_for_rate_limit() {
  for (sys::Duration pause{}; (pause = options_.pace()) > sys::Duration::zero();) {
    if (backlog_.has_closed_rows() && clock_.now() - last_write_ >= kRateLimitedBatchAge) {
      flush();
    } else {
      run_idle_work();
      clock_.sleep(pause);
      timed_until_ = clock_.now();
    }
    if (!wait_while_paused()) return false;
  }
  return true;
}

// Empty commits are saved at most once a second. If the source's log includes the target's writes, saving
// each one at once would produce the next in an endless loop.
void Applier::run_idle_work() {
  if (clock_.now() - last_write_ < kIdleInterval) return;
  flush();
  last_write_ = clock_.now();
  committer_.retrying([this] { target_.idle(); });
}

void Applier::accept(const std::shared_ptr<const changes::RecordBlock>& block) {
  backlog_.hold(block);
  for (const Record& record : block->records) {
    if (is_at_until_) return;
    if (undo_) {
      if (options_.pace && record.is_row() && !wait_for_rate_limit()) return;
      on_undo_record(record);
    } else if (record.op == Op::start) {
      on_start(record);
    } else if (phase_ == Phase::between_streams) {
      sys::fail("a {} record stands where a stream should start", op_name(record.op));
    } else if (record.op == Op::end) {
      on_end();
    } else if (record.op == Op::commit) {
      on_commit(record);
    } else if (phase_ == Phase::known_copy) {
      continue;
    } else if (options_.pace && record.op != Op::table && !wait_for_rate_limit()) {
      return;
    } else if (record.op == Op::ddl) {
      on_ddl(record, block);
    } else {
      on_change(record);
    }
  }
  if (backlog_.weight() < options_.batch_weight) return;
  flush();
  backlog_.trim();
  if (backlog_.weight() >= options_.batch_weight / 2) backlog_.spill();
}

void Applier::on_start(const Record& record) {
  require_real_stream(record);
  drop_open_transaction();
  flush();
  if (record.start->is_undo) return begin_undo(record);
  require_no_undos(committer_.stored());
  const Continuity::Opening opening = continuity_.begin_stream(*record.start);
  stream_ = *record.start;
  has_seen_stream_ = true;
  phase_ = opening == Continuity::Opening::copy         ? Phase::copy
           : opening == Continuity::Opening::known_copy ? Phase::known_copy
                                                        : Phase::changes;
  monitor_.update([&](ApplyStatus& status) { status.expected_rows = stream_.expected_rows; });
  if (options_.until) {
    const std::string& stored = continuity_.state().position;
    const bool is_there = options_.until->check_start(stored.empty() ? stream_.position : stored);
    is_at_until_ = is_there && phase_ != Phase::copy;
  }
  const source::Filter filter(stream_.include, stream_.exclude,
                              is_from_mysql(stream_) ? mysql::is_system_schema : nullptr);
  const auto is_replicated = [this, filter](const changes::TableName& name) {
    const auto source = options_.renames.source_of(name);
    return source && filter.accepts(*source);
  };
  committer_.retrying([&] { target_.begin_stream(record, is_replicated); });
  if (phase_ == Phase::copy) commit_to_target({.state = continuity_.state(), .begins_copy = true});
}

void Applier::begin_undo(const Record& start) {
  require_undo_target(start, target_);
  if (options_.until)
    sys::fail("an undo is applied whole, so give --until only to the program that writes it");
  TaskState state = committer_.stored();
  state.renames = options_.renames.rules();
  undo_.emplace(std::move(state), *start.start);
  stream_ = *start.start;
  has_seen_stream_ = true;
  phase_ = Phase::between_streams;
  // The tables that the stream leaves out are still there, and their foreign keys hold.
  committer_.retrying([&] { target_.begin_stream(start, [](const changes::TableName&) { return true; }); });
}

// The undo stays an open transaction up to the end of its stream.
void Applier::on_undo_record(const Record& record) {
  if (record.op == Op::end) return commit_undo();
  undo_->add(record);
  if (record.is_row()) require_column_names(*record.table);
  backlog_.add(record);
}

void Applier::commit_undo() {
  const std::optional<TaskState> state = std::exchange(undo_, std::nullopt)->finish();
  if (!state) {
    options_.warn(
        fmt::format("the task {} has already applied this undo, so nothing was changed", options_.task));
    return drop_open_transaction();
  }
  backlog_.close_transaction();
  const std::uint64_t set_aside_before = monitor_.status().set_aside;
  try {
    committer_.commit({.state = *state,
                       .is_read_at_once = !backlog_.is_spilled(),
                       .read = [this](const RecordsHandler& handle) { backlog_.read_closed(handle); }});
  } catch (const Stop& stop) {
    sys::fail(
        "{}; nothing was undone. Resolve that and try again, or add --dead-letter FILE to undo only the rest",
        stop.what());
  } catch (const TargetUnusable&) {
    throw;
  } catch (const sys::Error& error) {
    if (committer_.stored().undone == state->undone) throw;
    sys::fail("{}; nothing was undone", error.what());
  }
  backlog_.drop_closed();
  if (const std::uint64_t count = monitor_.status().set_aside - set_aside_before; count > 0) {
    options_.warn(
        fmt::format("the undo left out {} of its changes, which a second run will not try again; the "
                    "dead-letter file has their values",
                    count));
  }
}

void Applier::require_column_names(const changes::Table& table) const {
  if (!table.is_guessed) return;
  sys::fail("the column names of {} are guesses; give {} --schema", table.name.text(),
            continuity_.fetch_program());
}

void Applier::on_change(const Record& record) {
  require_column_names(*record.table);
  if (record.op == Op::table && rename_error_.empty())
    rename_error_ = options_.renames.clash_of(record.table->source_name);
  if (options_.order == Order::none && !record.before.empty() && order_error_.empty()) {
    order_error_ =
        fmt::format("--order none is for streams of inserts, and this one {}s a row of {}; use --order key",
                    op_name(record.op), record.table->name.text());
  }
  is_open_copy_ |= record.op == Op::read;
  backlog_.add(record);
  if (record.is_row() && std::exchange(last_table_, record.table->serial) != record.table->serial)
    batch_tables_.insert(last_table_);
  if (phase_ != Phase::copy) return;
  backlog_.close_transaction();
  if (is_at_table_limit()) flush();
}

void Applier::on_ddl(const Record& record, const std::shared_ptr<const changes::RecordBlock>& block) {
  if (phase_ != Phase::copy && backlog_.has_open_rows())
    sys::fail("the stream has DDL after rows of its transaction");
  flush();
  HeldDdl held{record, *record.ddl, block};
  if (is_of_copy(held.statement)) {
    is_open_copy_ = true;
    for (changes::SchemaChange& change : *held.statement.changes)
      change.is_added &= !continuity_.has_had(change.name);
  }
  if (phase_ != Phase::copy) return ddl_.push_back(std::move(held));
  for (HeldDdl& each : statements_of({&held, 1}))
    commit_to_target({.state = continuity_.state(), .ddl = apply_renames(each)});
}

void Applier::on_commit(const Record& record) {
  const bool has_changes = phase_ == Phase::changes && (backlog_.has_open_rows() || !ddl_.empty());
  const bool is_new = continuity_.is_new(record.position, has_changes);
  if (options_.until && lies_past_until(record, is_new)) {
    is_at_until_ = true;
    return drop_open_transaction();
  }
  if (phase_ == Phase::copy) flush();
  phase_ = Phase::changes;
  if (!is_new) {
    // An idle source repeats its position with the time of day.
    if (!backlog_.has_closed())
      monitor_.update([&](ApplyStatus& status) { status.source_time = record.time; });
    return drop_open_transaction();
  }
  const bool is_skipped = has_changes && !is_open_copy_ && continuity_.is_skipped();
  if (is_skipped) {
    drop_open_transaction();
    flush();
    continuity_.forget_stop();
  }
  if (!rename_error_.empty()) sys::fail("{}", rename_error_);
  if (!order_error_.empty()) sys::fail("{}", order_error_);
  if (!ddl_.empty()) {
    commit_with_ddl(record);
  } else {
    close_transaction(record);
    if (is_skipped || backlog_.is_spilled() || committer_.stored().position.empty() || is_at_table_limit())
      flush();
  }
  is_at_until_ = options_.until && options_.until->is_reached_by(record.position);
}

// Whether the run ends before this commit. Throws if the task cannot end at --until.
bool Applier::lies_past_until(const Record& commit, bool is_new) const {
  if (!options_.until->excludes(commit, continuity_.state().position)) return false;
  if (phase_ == Phase::copy || phase_ == Phase::known_copy)
    sys::fail("the stream's snapshot is later than --until");
  if (!is_new && (backlog_.has_open_rows() || !ddl_.empty())) {
    sys::fail("the task already has changes from {}, past --until", commit.time);
  }
  return is_new || commit.position == continuity_.state().position;
}

// Splits the records into the statements that the target commits one by one.
std::vector<Applier::HeldDdl> Applier::statements_of(std::span<const HeldDdl> records) const {
  std::vector<HeldDdl> statements;
  for (const HeldDdl& held : records) {
    for (changes::Ddl& each : target_.statements_for(held.statement))
      statements.push_back({held.record, std::move(each), held.block});
  }
  return statements;
}

const Record* Applier::apply_renames(HeldDdl& ddl) const {
  if (!options_.renames.empty()) ddl.statement = options_.renames.apply(ddl.statement, stream_);
  ddl.record.ddl = &ddl.statement;
  return &ddl.record;
}

void Applier::close_transaction(const Record& commit) {
  continuity_.advance();
  backlog_.add(commit);
  backlog_.close_transaction();
  is_open_copy_ = false;
}

// Commits a transaction that has DDL, and turns a failure of its statements into a Stop.
void Applier::commit_with_ddl(const Record& commit) {
  const std::vector<HeldDdl> originals = ddl_;
  const std::string place(changes::PositionParts::split(commit.position).place);
  // The views and routines of a copy come at whatever place the copy ends, so their stop is marked as one of
  // a copy.
  const std::string skipped = is_open_copy_                   ? ""
                              : continuity_.is_step_of_copy() ? place + changes::CopyProgress().suffix()
                                                              : place;
  try {
    const Record* last = apply_all_but_last_ddl();
    close_transaction(commit);
    flush(last);
    ddl_.clear();
  } catch (const Stop&) {
    throw;
  } catch (const TargetUnusable&) {
    throw;
  } catch (const sys::Error& error) {
    Stop stop(fmt::format("at {}: {}", place, error.what()));
    stop.position = skipped;
    for (const HeldDdl& held : originals)
      std::ranges::copy(tables_changed_by(held.statement, stream_), std::back_inserter(stop.tables));
    if (const auto* needs_copy = dynamic_cast<const NeedsCopy*>(&error)) {
      stop.needs_copy = true;
      for (const changes::TableName& table : needs_copy->other_tables)
        stop.tables.push_back(options_.renames.source_of(table).value_or(table));
    }
    throw std::move(stop);
  }
}

// Commits each statement but the last on its own. Returns the last, to be committed with the position.
const Record* Applier::apply_all_but_last_ddl() {
  // The statements of a copy can be repeated, and a rerun may send others, so they are not counted.
  const bool is_counted = !is_open_copy_ && !continuity_.is_step_of_copy();
  if (is_counted && options_.ddl == DdlPolicy::stop)
    sys::fail("stopped before DDL: {}", quote_statement(ddl_[0].statement, stream_));
  if (is_counted && options_.ddl == DdlPolicy::skip) return nullptr;
  ddl_ = statements_of(ddl_);
  for (std::size_t done = is_counted ? continuity_.statements_done() : 0; done + 1 < ddl_.size(); ++done) {
    if (is_counted) continuity_.set_statements_done(done + 1);
    commit_to_target({.state = continuity_.state(), .ddl = apply_renames(ddl_[done])});
  }
  const Record* last = ddl_.empty() ? nullptr : apply_renames(ddl_.back());
  if (is_counted) continuity_.set_statements_done(0);
  return last;
}

void Applier::on_end() {
  if (phase_ != Phase::changes || !ddl_.empty() || backlog_.has_open_rows()) {
    sys::fail("the stream ends in the middle of a transaction");
  }
  flush();
  phase_ = Phase::between_streams;
}

void Applier::drop_open_transaction() {
  backlog_.drop_open_transaction();
  ddl_.clear();
  order_error_.clear();
  is_open_copy_ = false;
}

// Commits the complete transactions in the backlog, after `ddl` if there is one.
void Applier::flush(const Record* ddl) {
  if (!backlog_.has_closed()) return;
  commit_to_target({.state = continuity_.state(),
                    .ddl = ddl,
                    .is_read_at_once = !backlog_.is_spilled(),
                    .read = [this](const RecordsHandler& handle) { backlog_.read_closed(handle); }});
  backlog_.drop_closed();
  batch_tables_.clear();
  last_table_ = 0;
  if (const changes::CopyRequest answered = continuity_.take_answered_request(); !answered.recopy.empty())
    committer_.retrying([&] { target_.forget_recopies(answered); });
}

void Applier::commit_to_target(TargetTransaction work) {
  add_time_to(&ApplyStatus::batching);
  const bool has_only_rows = work.ddl == nullptr && !committer_.stored().position.empty();
  try {
    committer_.commit(std::move(work));
  } catch (Stop& stop) {
    // Under --order none, a row's number tells whether another connection has committed it, so none may be
    // left out.
    if (options_.order == Order::none) stop.position.clear();
    throw;
  } catch (const TargetUnusable&) {
    throw;
  } catch (const sys::Error& error) {
    if (!has_only_rows) throw;
    sys::fail("{}; the task stays at {}, and the same line will go on from there once the cause is removed",
              error.what(), changes::PositionParts::split(committer_.stored().position).place);
  }
  add_time_to(&ApplyStatus::writing);
  last_write_ = timed_until_;
}

// Adds the time since the previous call to the status of `stage`.
void Applier::add_time_to(sys::Duration ApplyStatus::* stage) {
  const sys::Time now = clock_.now();
  monitor_.update([&](ApplyStatus& status) { status.*stage += now - timed_until_; });
  timed_until_ = now;
}

}  // namespace millrace::sink
