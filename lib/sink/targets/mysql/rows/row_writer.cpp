#include "sink/targets/mysql/rows/row_writer.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "sink/target.hpp"
#include "sink/targets/change_merger.hpp"
#include "sink/targets/mysql/rows/keyless_changes.hpp"
#include "sink/targets/mysql/rows/row_statements.hpp"

namespace millrace::sink::my {
namespace {

using changes::Row;
using changes::Value;
using Verb = MultiRowStatement::Verb;

// Past a thousand keys, optimisers begin to prefer reading the whole table.
constexpr std::size_t kMostKeysErased = 900;

// The server tries a row against each condition of a check in turn.
constexpr std::size_t kMostRowsChecked = 64;

// Fewer updates and deletes of a table without a key are written as they came.
constexpr std::size_t kFewestKeylessMerged = 16;

// How much longer than a value its SQL can be: UTF-32 takes four bytes for one, and JSON may need a path for
// each of its numbers.
constexpr std::size_t kTextGrowth = 8;
constexpr std::size_t kJsonGrowth = 32;
constexpr std::size_t kLongestPlainValue = 32;

// The changes to one table that wait to be written together.
struct Pending {
  explicit Pending(const TableBinding& binding) : table(binding), merged(binding.key), keyless(binding) {}

  const TableBinding& table;
  ChangeMerger merged;
  KeylessChanges keyless;
  std::vector<Row> appended;  // New rows of a copy, or of a table that cannot be merged.
  bool checks_foreign_keys = table.foreign_keys.has_all_parents && !table.foreign_keys.is_cyclic;
  bool is_copied = false;
};

// Tables are independent of each other but for foreign keys, and a change to a parent's key is the only kind
// that the target acts on. So such a change, like any that does not give its whole row, is written by itself
// after all that waits in its family. All others wait, and go out parents first.
class Composer {
 public:
  Composer(WatchedConnection& connection, StatementBatch script, LiteralWriter& literals)
      : connection_(connection), script_(std::move(script)), literals_(literals) {}
  Composer(const Composer&) = delete;
  Composer& operator=(const Composer&) = delete;
  ~Composer() { literals_.set_upload({}); }

  void merge(const BoundChange& change, bool merges_without_key) {
    const TableBinding& table = *change.table;
    const changes::Record& record = *change.record;
    const bool can_merge = record.op != changes::Op::read && !table.key.empty() && !table.has_other_columns;
    if (!(merges_without_key ? can_wait_without_key(change) : can_wait(change, can_merge))) {
      flush_family_of(table);
      return write(change);
    }
    Pending& pending = pending_for(table);
    pending.checks_foreign_keys &= record.foreign_key_checks && record.op != changes::Op::read;
    pending.is_copied = record.op == changes::Op::read;
    if (merges_without_key) {
      pending.keyless.add(record, literals_);
    } else if (can_merge) {
      pending.merged.add(record);
    } else {
      pending.appended.push_back(record.after);
    }
  }

  void write(const BoundChange& change) {
    const changes::Record& record = *change.record;
    const TableBinding& table = *change.table;
    try {
      build(change);
    } catch (const Rejected& refusal) {
      script_.send();  // What came before may fail first.
      return script_.fail(&change, refusal.what());
    }
    // A parent that the filter leaves out is not there to be checked against.
    const bool checks = record.op != changes::Op::read && record.foreign_key_checks &&
                        (table.foreign_keys.has_all_parents || table.affects_children(record));
    const SessionMode mode{checks, !needs_lenient_mode(change), record.op != changes::Op::read};
    script_.add(sql_, mode,
                {change.may_be_gone ? ExpectedResult::Of::nothing : ExpectedResult::Of::rows, 1, &change});
    script_.release_uploads();
    if (const std::string check = generated_check(literals_, change); !check.empty())
      script_.add(check, mode, {ExpectedResult::Of::generated, 1, &change});
  }

  void finish() {
    flush_if([](const TableBinding&) { return true; });
    script_.send();
  }

 private:
  bool can_wait(const BoundChange& change, bool can_merge) const {
    const TableBinding& table = *change.table;
    const changes::Record& record = *change.record;
    if (!record.before.empty() && !(can_merge && table.has_key(record.before))) return false;
    if (can_merge && !record.after.empty() && !table.has_key(record.after)) return false;
    return is_ordinary(change) && is_whole_and_small(table, record.after);
  }

  bool can_wait_without_key(const BoundChange& change) const {
    const auto is_plain = [&](Row row) {
      return is_whole_and_small(*change.table, row) &&
             std::ranges::count(row, Value::Kind::typed_json, &Value::kind) == 0;
    };
    return is_ordinary(change) && is_plain(change.record->before) && is_plain(change.record->after);
  }

  // It needs neither a place of its own among the changes of its family, nor a mode of its own.
  static bool is_ordinary(const BoundChange& change) {
    return !change.may_be_gone && !change.table->affects_children(*change.record) &&
           !needs_lenient_mode(change);
  }

  bool is_whole_and_small(const TableBinding& table, Row row) const {
    std::size_t size = 0;
    for (std::size_t i = 0; i < row.size(); ++i) {
      const Value& value = row[i];
      if (table.fields[i].is_written && (value.is_absent() || value.kind() == Value::Kind::json_diff))
        return false;
      size += kLongestPlainValue +
              value.text().size() * (table.fields[i].is_native_json ? kJsonGrowth : kTextGrowth);
    }
    return size < script_.room() / 4;
  }

  Pending& pending_for(const TableBinding& table) {
    if (last_ != nullptr && &last_->table == &table) return *last_;
    const auto found = pending_.find(table.name);
    if (found != pending_.end() && &found->second.table != &table) flush_family_of(table);  // Described anew.
    return *(last_ = &pending_.try_emplace(table.name, table).first->second);
  }

  void flush_family_of(const TableBinding& table) {
    flush_if([&](const TableBinding& other) {
      return table.foreign_keys.family ? other.foreign_keys.family == table.foreign_keys.family
                                       : other.name == table.name;
    });
  }

  template <typename Predicate>
  void flush_if(Predicate is_due) {
    std::vector<Pending*> due;
    for (auto& [name, pending] : pending_) {
      if (is_due(pending.table)) due.push_back(&pending);
    }
    std::ranges::stable_sort(due, {},
                             [](const Pending* pending) { return pending->table.foreign_keys.depth; });
    for (Pending* pending : due) {
      flush(*pending);
      pending_.erase(pending->table.name);
    }
    last_ = nullptr;
  }

  // No delete here may cascade: the source's did not, or the row is only leaving to come back.
  void flush(Pending& pending) {
    const TableBinding& table = pending.table;
    const NetChanges net = pending.merged.take();
    const SessionMode erasing{.checks_foreign_keys = !table.foreign_keys.family};
    const SessionMode storing{.checks_foreign_keys = pending.checks_foreign_keys,
                              .checks_constraints = !pending.is_copied};
    // Values of another unique key may have changed hands, in which case no order of updates would do.
    const bool reinserts = table.has_other_unique_key;
    write_set(Verb::erase, table, net.deleted, erasing);
    write_set(Verb::erase, table, net.transient, erasing, false);
    if (reinserts) write_set(Verb::erase, table, net.updated, erasing);
    write_set(reinserts ? Verb::insert : Verb::overwrite, table, net.updated, storing);
    write_set(Verb::insert, table, net.inserted, storing);
    write_set(Verb::insert, table, pending.appended, storing);
    write_set(Verb::insert, table, pending.keyless.erase(connection_, script_, literals_, erasing), storing);
    for (const auto& rows : {std::span<const Row>(net.updated), {net.inserted}, {pending.appended}})
      check_generated(table, rows, storing);
  }

  void check_generated(const TableBinding& table, std::span<const Row> rows, SessionMode mode) {
    for (std::size_t count = 0; !table.checked.empty() && !rows.empty(); rows = rows.subspan(count)) {
      count = std::min(rows.size(), kMostRowsChecked);
      while ((sql_ = generated_check(literals_, table, rows.first(count))).size() >= script_.room() &&
             count > 1)
        count /= 2;
      script_.add(sql_, mode, {ExpectedResult::Of::generated, 1});
    }
  }

  void write_set(Verb verb, const TableBinding& table, std::span<const Row> rows, SessionMode mode,
                 bool affects_all = true) {
    if (rows.empty()) return;
    const MultiRowStatement statement(verb, table);
    const std::size_t most = verb == Verb::erase ? kMostKeysErased : rows.size();
    for (std::size_t count = 0; !rows.empty(); rows = rows.subspan(count)) {
      sql_ = statement.head;
      for (count = 0;
           count < std::min(most, rows.size()) && (count == 0 || sql_.size() < script_.comfortable_size());
           ++count) {
        if (count > 0) sql_ += statement.separator;
        statement.append_entry(sql_, literals_, rows[count]);
      }
      if (verb == Verb::overwrite && count == 1) {  // The server counts duplicates only among several rows.
        overwrite_one(table, rows[0], mode);
        continue;
      }
      const auto what = verb == Verb::overwrite ? ExpectedResult::Of::duplicates : ExpectedResult::Of::rows;
      script_.add(sql_ += statement.tail, mode, {what, affects_all ? count : 0});
    }
  }

  void overwrite_one(const TableBinding& table, Row row, SessionMode mode) {
    changes::Record update;
    update.before = update.after = row;
    build({&update, &table});
    script_.add(sql_, mode, {ExpectedResult::Of::rows, 1});
  }

  // A statement that would not fit a packet gets its long values from variables.
  void build(const BoundChange& change) {
    literals_.set_upload({});
    sql_.clear();
    append_statement(sql_, literals_, change);
    if (sql_.size() < script_.room()) return;
    literals_.set_upload([this](std::string_view bytes) { return script_.upload(bytes); });
    sql_.clear();
    append_statement(sql_, literals_, change);
    literals_.set_upload({});
    if (sql_.size() >= script_.room())
      throw Rejected("the row exceeds the target's max_allowed_packet; raise that");
  }

  WatchedConnection& connection_;
  StatementBatch script_;
  LiteralWriter& literals_;
  std::string sql_;
  std::map<changes::TableName, Pending> pending_;
  Pending* last_ = nullptr;
};

}  // namespace

std::set<const TableBinding*> busy_keyless_tables(std::span<const BoundChange> changes) {
  std::map<const TableBinding*, std::size_t> counts;
  std::set<const TableBinding*> busy;
  for (const BoundChange& change : changes) {
    if (!change.table->key.empty() || change.record->before.empty()) continue;
    if (++counts[change.table] == kFewestKeylessMerged && KeylessChanges::suits(*change.table))
      busy.insert(change.table);
  }
  return busy;
}

void RowWriter::write_merged(std::span<const BoundChange> changes) {
  Composer composer(connection_, {connection_, largest_packet_, nullptr}, literals_);
  const std::set<const TableBinding*> keyless = busy_keyless_tables(changes);
  for (const BoundChange& change : changes) composer.merge(change, keyless.contains(change.table));
  composer.finish();
}

void RowWriter::write_singly(std::span<const BoundChange> changes, const RejectHandler& reject) {
  Composer composer(connection_, {connection_, largest_packet_, &reject}, literals_);
  for (const BoundChange& change : changes) composer.write(change);
  composer.finish();
}

}  // namespace millrace::sink::my
