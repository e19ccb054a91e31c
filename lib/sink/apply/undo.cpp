#include "sink/apply/undo.hpp"

#include <xxhash.h>

#include "changes/position.hpp"
#include "sys/error.hpp"

namespace millrace::sink {
namespace {

changes::Relation relate_places(const std::string& one, const std::string& other) {
  return changes::StreamPosition(one).place().relate_to(changes::StreamPosition(other).place());
}

bool overlap(const UndoneRange& one, const UndoneRange& other) {
  return relate_places(one.until, other.from) == changes::Relation::ahead &&
         relate_places(other.until, one.from) == changes::Relation::ahead;
}

}  // namespace

void require_undo_target(const changes::Record& start, const Target& target) {
  if (!start.start->is_undo || target.can_undo()) return;
  sys::fail(
      "an undo needs a mysql:// target; apply it to the server of the accident, and this copy will get it "
      "from there like any other change");
}

void require_no_undos(const TaskState& state) {
  if (!state.undone.empty())
    sys::fail("the task has applied an undo, and takes only those; use another --task");
}

Undo::Undo(TaskState stored, const changes::Start& start)
    : stored_(std::move(stored)), from_(start.position) {
  if (stored_.undone.empty() && (!stored_.position.empty() || stored_.is_copying()))
    sys::fail("the task replicates a source; give the undo a task of its own, as with --task undo");
}

void Undo::add(const changes::Record& record) {
  using changes::Op;
  const auto hash = [this](std::string_view text, auto kind) {
    digest_ = XXH3_64bits_withSeed(text.data(), text.size(), digest_ + static_cast<std::uint64_t>(kind));
  };
  const bool is_partial = !changes::is_whole(record.before) || !changes::is_whole(record.after);
  if (!until_.empty() || record.op == Op::ddl || record.op == Op::read || record.op == Op::start ||
      is_partial)
    sys::fail("an undo must be one transaction of changes with whole row images");
  if (record.op == Op::commit) until_ = changes::StreamPosition(record.position).text();
  if (!record.is_row()) return;
  // These are the target's names, so that an undo under --rename does not pass for that of the real tables.
  hash(record.table->name.db, record.op);
  hash(record.table->name.table, record.op);
  for (const changes::Row image : {record.before, record.after}) {
    for (const changes::Value& value : image) hash(value.text(), value.kind());
  }
}

std::optional<TaskState> Undo::finish() const {
  if (until_.empty()) sys::fail("the undo ends without a commit");
  const UndoneRange range{from_, until_, fmt::format("{:016x}", digest_)};
  for (const UndoneRange& earlier : stored_.undone) {
    const changes::Relation order = relate_places(earlier.until, range.until);
    if (earlier.digest == range.digest && order == changes::Relation::same) return std::nullopt;
    // The same accident has another position in the log of a replica.
    const bool may_be_same = earlier.digest == range.digest && order != changes::Relation::ahead &&
                             order != changes::Relation::behind;
    if (!may_be_same && !overlap(earlier, range)) continue;
    sys::fail(
        "the task has already undone changes between {} and {}, and a second undo could double rows; leave "
        "that part out of the range, or use another --task if these are other rows",
        earlier.from, earlier.until);
  }
  TaskState next = stored_;
  next.position = until_;
  next.undone.push_back(range);
  return next;
}

}  // namespace millrace::sink
