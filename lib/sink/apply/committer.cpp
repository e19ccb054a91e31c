#include "sink/apply/committer.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "changes/position.hpp"
#include "sink/sql_adapter.hpp"
#include "sys/process/host.hpp"

namespace millrace::sink {
namespace {

using changes::Op;
using changes::Record;

constexpr auto kStopLatency = std::chrono::milliseconds(50);

bool is_commit(const Record& record) { return record.op == Op::commit; }

// The index of `change` in `part`. A target may pass a copy of the record, which still points to the same
// line.
std::size_t index_in(Records part, const Record& change) {
  if (std::less_equal()(part.data(), &change) && std::less()(&change, part.data() + part.size())) {
    return static_cast<std::size_t>(&change - part.data());
  }
  const auto is_same_line = [&](const Record& record) { return record.line.data() == change.line.data(); };
  return static_cast<std::size_t>(std::ranges::find_if(part, is_same_line) - part.begin());
}

// The position of the transaction that the first of these records belongs to.
std::string_view position_of(Records from_change, const TaskState& next) {
  const auto commit = std::ranges::find_if(from_change, is_commit);
  if (commit != from_change.end()) return commit->position;
  return next.is_copying() ? next.snapshot : next.position;
}

std::string_view describe(const TaskState& state) {
  return state.position.empty() ? "none" : changes::PositionParts::split(state.position).place;
}

template <typename... Arguments>
[[noreturn]] void fail_unusable(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw TargetUnusable(fmt::format(format, std::forward<Arguments>(arguments)...));
}

// The records of a transaction that has no DDL and is in memory, and otherwise none.
Records records_of(const TargetTransaction& transaction) {
  Records all;
  if (transaction.is_read_at_once && transaction.ddl == nullptr)
    transaction.read([&](Records part) { all = part; });
  return all;
}

// Divides a transaction in two at a `commit` record, if it has one before its end. A first copy that has no
// position yet may be divided anywhere.
std::optional<std::array<TargetTransaction, 2>> halves_of(const TargetTransaction& transaction) {
  const Records all = records_of(transaction);
  std::vector<std::size_t> ends;
  for (std::size_t end = 1; end < all.size(); ++end) {
    if (is_commit(all[end - 1]) || transaction.state.is_copying()) ends.push_back(end);
  }
  if (ends.empty()) return std::nullopt;
  const Records first = all.first(ends[ends.size() / 2]);
  std::array halves{transaction, transaction};
  if (is_commit(first.back())) halves[0].state.position = first.back().position;
  halves[0].read = [first](const RecordsHandler& handle) { handle(first); };
  halves[1].read = [rest = all.subspan(first.size())](const RecordsHandler& handle) { handle(rest); };
  return halves;
}

// Readers must see whole transactions of the source, so one that is too large has its tables copied again.
[[noreturn]] void stop_at_too_large(const TargetTransaction& transaction, const TooLarge& fault) {
  std::set<changes::TableName> tables;
  transaction.read([&](Records part) {
    for (const Record& record : part) {
      if (record.is_logged_change()) tables.insert(record.table->source_name);
    }
  });
  Stop stop(fmt::format("the transaction at {} is too large for the target: {}", describe(transaction.state),
                        fault.what()));
  stop.tables.assign(tables.begin(), tables.end());
  stop.needs_copy = true;
  throw std::move(stop);
}

}  // namespace

// The counts that a target transaction adds to the ApplyStatus if it commits.
struct Committer::CommitCounts {
  std::map<changes::TableName, RowCounts> tables;
  std::uint64_t transactions = 0;
  std::uint64_t set_aside = 0;
  std::string source_time;
  bool begins_or_ends_table = false;  // The transaction begins or finishes the copy of a table.
  changes::TableName last_read;       // The table of the last `read` row.
  source::TableCopyProgress earlier;  // How much of that table earlier runs have copied.

  void count(Records records) {
    const changes::Table* table = nullptr;
    RowCounts* counts = nullptr;
    bool has_rows = false;
    for (const Record& record : records) {
      if (is_commit(record)) {
        transactions += std::exchange(has_rows, false) ? 1U : 0U;
        source_time = record.time;
      }
      if (!record.is_row()) continue;
      has_rows = true;
      if (std::exchange(table, record.table) != record.table) counts = &tables[table->name];
      if (record.op == Op::read && counts->reads == 0) {
        last_read = table->name;
        earlier = {table->copied_rows, table->expected_rows};
      }
      ++(record.op == Op::read     ? counts->reads
         : record.op == Op::insert ? counts->inserts
         : record.op == Op::update ? counts->updates
                                   : counts->deletes);
    }
  }
};

// The error for a change that the target has refused, with the records before it that may still be committed.
struct Committer::Refusal : Stop {
  Refusal(const Record& change, std::string_view at, const std::string& cause, Records before)
      : Stop(fmt::format("{} in {} ({}) at {}: {}", op_name(change.op), change.table->name.text(),
                         describe_key(change), at, cause)),
        preceding(before) {
    if (change.op == Op::read) return;  // A new copy would bring the same row, and --skip would lose others.
    position = at;
    tables = {change.table->source_name};
  }
  Records preceding;
};

Committer::Committer(Target& target, Monitor& monitor, Clock& clock, CommitterOptions options)
    : target_(target),
      monitor_(monitor),
      clock_(clock),
      options_(std::move(options)),
      writer_(fmt::format("{:016x}", sys::random_bits())),
      stored_(target.open()) {
  if (!options_.dead_letter.empty()) dead_letter_.emplace(options_.dead_letter, stored_);
  monitor_.update([this](ApplyStatus& status) {
    status.position = stored_.position;
    status.is_copying = stored_.has_unfinished_copy();
  });
}

// The target writes the two halves of a copy's batch at once. It commits them in order, each with its own
// position, so a crash between the two leaves the task at the end of the first.
void Committer::commit(TargetTransaction transaction) {
  auto halves =
      target_.writes_ahead() && only_continues_copy(transaction) ? halves_of(transaction) : std::nullopt;
  if (!halves) return commit_next(std::move(transaction));
  auto& [first, second] = *halves;
  commit_next(std::move(first), records_of(second));
  commit_next(std::move(second));
}

// Whether the transaction only adds rows of a copy, and changes nothing in the state but the position.
bool Committer::only_continues_copy(const TargetTransaction& transaction) const {
  if (stored_.position.empty() || !transaction.state.has_unfinished_copy()) return false;
  TaskState advanced = transaction.state;
  advanced.commits = stored_.commits;
  advanced.writer = stored_.writer;
  advanced.position = stored_.position;
  return advanced == stored_ && std::ranges::none_of(records_of(transaction), &Record::is_logged_change);
}

void Committer::commit_next(TargetTransaction transaction, Records following) {
  transaction.state.commits = stored_.commits + 1;
  transaction.state.writer = writer_;
  is_usable_ = false;
  if (dead_letter_ && transaction.begins_copy) dead_letter_->take_back_pending();
  try {
    commit_once(transaction, following);
  } catch (const Refusal& refusal) {
    commit_before(refusal, transaction);
    throw;
  } catch (const TooLarge& fault) {
    retry(nullptr, [this] { target_.rollback(); });
    auto halves = halves_of(transaction);
    if (!halves) stop_at_too_large(transaction, fault);
    for (TargetTransaction& half : *halves) commit_next(std::move(half));
  }
  is_usable_ = true;
}

void Committer::commit_notes(TaskState state) {
  retry(nullptr, [this] { target_.rollback(); });
  commit({.state = std::move(state)});
}

void Committer::commit_once(const TargetTransaction& transaction, Records following) {
  CommitCounts added;
  bool singly = false;
  retry(&transaction.state, [&] {
    try {
      // The following rows may be what made an attempt fail, so only the first one offers them.
      attempt(transaction, std::exchange(following, {}), singly, added);
    } catch (const Rejected&) {
      if (std::exchange(singly, true)) throw;
      target_.rollback();
      attempt(transaction, {}, singly, added);
    }
  });
  stored_ = transaction.state;
  if (dead_letter_) dead_letter_->keep(stored_);
  publish(added);
}

void Committer::attempt(const TargetTransaction& transaction, Records following, bool singly,
                        CommitCounts& added) {
  added = {};
  if (dead_letter_) dead_letter_->discard();
  if (transaction.begins_copy) target_.begin_copy();
  if (transaction.ddl != nullptr) target_.apply_ddl(*transaction.ddl, transaction.state);
  added.begins_or_ends_table =
      transaction.ddl != nullptr && is_of_copy(*transaction.ddl->ddl) &&
      transaction.ddl->ddl->changes->front().kind != changes::SchemaChange::Kind::invalidate;
  const bool is_whole = transaction.is_read_at_once && transaction.ddl == nullptr;
  transaction.read([&](Records part) {
    const auto reject = [&](const Record& change, const std::string& cause) {
      const std::size_t at = index_in(part, change);
      const std::string_view position = position_of(part.subspan(at), transaction.state);
      if (!dead_letter_) {
        throw Refusal(change, changes::PositionParts::split(position).place, cause,
                      is_whole ? part.first(at) : Records());
      }
      dead_letter_->add(change, cause, position);
      ++added.set_aside;
    };
    target_.write({part, transaction.state, is_whole, singly, reject, following});
    added.count(part);
  });
  if (dead_letter_) dead_letter_->sync();
  target_.commit(transaction.state);
}

// Commits the source transactions that precede the refused one, so that a repair can start exactly there.
void Committer::commit_before(const Refusal& refusal, const TargetTransaction& transaction) {
  Records good = refusal.preceding;
  while (!good.empty() && !is_commit(good.back())) good = good.first(good.size() - 1);
  try {
    retry(nullptr, [this] { target_.rollback(); });
    if (good.empty()) return;
    TargetTransaction shorter = transaction;
    shorter.state.position = good.back().position;
    shorter.read = [good](const RecordsHandler& handle) { handle(good); };
    commit_once(shorter);
  } catch (const sys::Error& error) {
    fail_unusable("{}; and then: {}", refusal.what(), error.what());
  }
}

void Committer::retrying(const std::function<void()>& call) {
  retry(nullptr, [&] {
    is_usable_ = true;
    try {
      call();
    } catch (const Transient&) {
      is_usable_ = false;
      throw;
    }
  });
}

// Repeats `call` after each Transient. If the reopened target already has the state `next`, the commit went
// through and only its answer was lost.
void Committer::retry(const TaskState* next, const std::function<void()>& call) {
  sys::Time since;
  for (std::uint64_t failures = 0;;) {
    try {
      if (failures > 0) {
        const TaskState found = target_.open();
        if (next != nullptr && found == *next) break;
        if (found.commits < stored_.commits) {
          fail_unusable(
              "the task's position went backwards, from {} to {}: the target lost commits or was restored; "
              "if its tables went back with it, run the same line again",
              describe(stored_), describe(found));
        }
        if (found.damaged != stored_.damaged && !found.damaged.empty())
          fail_unusable("{}", found.damaged.back().describe());
        if (found != stored_)
          fail_unusable("another row-sink has taken over the task, at {}", describe(found));
      }
      call();
      break;
    } catch (const Transient& fault) {
      if (++failures == 1) since = clock_.now();
      wait_to_retry(fault, failures, since);
    }
  }
  monitor_.update([](ApplyStatus& status) { status.is_retrying = false; });
}

void Committer::wait_to_retry(const Transient& fault, std::uint64_t failures, sys::Time since) {
  if (failures == 1) options_.warn(fmt::format("{}; trying again", fault.what()));
  monitor_.update([](ApplyStatus& status) { status.is_retrying = true; });
  const sys::Duration failing = clock_.now() - since;
  if (options_.gives_up(failing))
    fail_unusable("{}; gave up after {}, and the same line will go on from the task's position ({})",
                  fault.what(), sys::format_duration(failing), describe(stored_));
  const sys::Time until = clock_.now() + options_.backoff.pause(failures, sys::random_bits());
  while (clock_.now() < until) {
    if (monitor_.is_stopping()) fail_unusable("{}; stopped while trying again", fault.what());
    clock_.sleep(std::min<sys::Duration>(until - clock_.now(), kStopLatency));
  }
}

void Committer::publish(const CommitCounts& added) {
  monitor_.update([&](ApplyStatus& status) {
    status.position = stored_.position;
    status.is_copying = stored_.has_unfinished_copy();
    if (!added.source_time.empty()) status.source_time = added.source_time;
    status.transactions += added.transactions;
    status.set_aside += added.set_aside;
    ++status.batches;
    // The source copies one table at a time.
    const bool has_reads = !added.last_read.table.empty();
    if (added.begins_or_ends_table || (has_reads && !status.copies.contains(added.last_read)))
      status.copies.clear();
    if (has_reads)
      status.copies.try_emplace(added.last_read, added.earlier).first->second.rows +=
          added.tables.at(added.last_read).reads;
    if (!status.is_copying) status.copies.clear();
    for (const auto& [name, rows] : added.tables) {
      RowCounts& counts = status.tables[name];
      counts.reads += rows.reads;
      counts.inserts += rows.inserts;
      counts.updates += rows.updates;
      counts.deletes += rows.deletes;
      status.rows += rows.total();
    }
  });
}

}  // namespace millrace::sink
