#include "source/output/undo_stage.hpp"

#include <utility>

#include "changes/codec/json_document.hpp"
#include "changes/codec/row_json.hpp"
#include "changes/position.hpp"
#include "source/stop.hpp"
#include "sys/error.hpp"

namespace millrace::source {
namespace {

using changes::Op;
using changes::Value;

Op inverse_of(Op op) { return op == Op::insert ? Op::delete_ : op == Op::delete_ ? Op::insert : op; }

void require_no_stop() {
  if (stop_requested()) sys::fail("stopped before the undo was complete, so none of it can be applied");
}

}  // namespace

void UndoStage::start(const changes::Start& start) {
  start_ = start;
  start_.is_undo = true;
  std::erase(start_.ops, "ddl");
}

void UndoStage::table(const changes::Table& table) {
  const changes::Table& known = tables_.try_emplace(table.name, table).first->second;
  if (known.columns == table.columns) return;
  sys::fail("the columns of {} change within the range; undo the later part, and then the earlier one",
            table.name.text());
}

void UndoStage::row(const changes::Record& change) {
  changes::Record inverse = change;
  inverse.op = inverse_of(change.op);
  inverse.after = change.before;
  inverse.before = changes::is_whole(change.before) ? whole_after_image(change) : change.after;
  if (!changes::is_whole(inverse.before) || !changes::is_whole(inverse.after)) {
    sys::fail(
        "a change to {} has a partial row image, so the log lacks values that its undo needs; narrow the "
        "range or --exclude the table to undo the rest, and for later accidents {}",
        change.table->name.text(), changes::whole_rows_advice());
  }
  line_.clear();
  changes::append_change(line_, inverse);
  inverses_.push(line_);
  has_open_rows_ = true;
}

// Replaces each partial update of a JSON document with the document that it led to.
changes::Row UndoStage::whole_after_image(const changes::Record& change) {
  if (changes::is_whole(change.after)) return change.after;
  values_.assign(change.after.begin(), change.after.end());
  documents_.assign(values_.size(), "");
  for (std::size_t i = 0; i < values_.size(); ++i) {
    if (values_[i].kind() != Value::Kind::json_diff) continue;
    changes::append_document(documents_[i], changes::document_in(change.after, i, change));
    values_[i] = {Value::Kind::text, documents_[i]};
  }
  return values_;
}

// Statements about views, routines and a database's defaults change no rows, and are passed over.
void UndoStage::ddl(const changes::Ddl& ddl) {
  using Kind = changes::SchemaChange::Kind;
  const auto refuse = [](const std::string& subject) {
    sys::fail(
        "the range has DDL on {}, which cannot be undone; narrow the range to one side of that statement, or "
        "leave out what it changes with --exclude",
        subject);
  };
  if (!ddl.changes) return refuse("a table");
  for (const changes::SchemaChange& change : *ddl.changes) {
    if (change.kind != Kind::create_database && change.kind != Kind::alter_database)
      refuse(change.name.text());
  }
}

void UndoStage::commit(std::string_view position, std::int64_t unix_seconds) {
  if (std::exchange(has_open_rows_, false)) {
    last_position_ = position;
    last_time_ = unix_seconds;
  } else if (last_position_.empty()) {
    start_.position = position;
  }
}

void UndoStage::end() {
  require_no_stop();
  if (last_position_.empty()) {
    sys::fail(
        "the range has no change to undo; check --from, --until and the filter, and note that a time without "
        "an offset is in UTC");
  }
  changes::Writer writer(output_);
  writer.start(start_);
  for (const auto& [name, table] : tables_) writer.table(table);
  writer.flush();
  for (std::string lines; !(lines = inverses_.pop_block()).empty(); require_no_stop()) output_.write(lines);
  writer.commit(last_position_, last_time_);
  writer.end();
}

}  // namespace millrace::source
