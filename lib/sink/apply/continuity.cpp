#include "sink/apply/continuity.hpp"

#include <algorithm>

#include "changes/filter.hpp"
#include "sys/error.hpp"
#include "sys/text/text.hpp"

namespace millrace::sink {
namespace {

using changes::Position;
using changes::Relation;

std::string spell(std::string_view option, const std::vector<std::string>& values) {
  std::string words;
  for (const std::string& value : values) words += fmt::format(" {} {}", option, sys::shell_quote(value));
  return words;
}

// The kinds of change among `ops` that shape a table, in one order.
std::vector<std::string> table_ops(const std::vector<std::string>& ops, bool with_ddl = true) {
  std::vector<std::string> kept;
  for (const std::string_view op : {"insert", "update", "delete", "ddl"}) {
    if (std::ranges::count(ops, op) > 0 && (with_ddl || op != "ddl")) kept.emplace_back(op);
  }
  return kept;
}

std::string spell_ops(const std::vector<std::string>& ops) {
  const bool is_default = ops.empty() || ops == table_ops({"insert", "update", "delete", "ddl"});
  return is_default ? "" : " --ops " + sys::join(ops, ",");
}

}  // namespace

Continuity::Continuity(TaskState stored, std::vector<std::string> renames, bool skips_ddl)
    : state_(std::move(stored)), skips_ddl_(skips_ddl) {
  if (!state_.position.empty()) reached_ = Position::parse(state_.position);
  if (reached_ && renames != state_.renames) {
    sys::fail("the task was begun with{}; give the same again, or use another --task",
              state_.renames.empty() ? " no --rename" : spell("--rename", state_.renames));
  }
  state_.renames = std::move(renames);
}

Continuity::Opening Continuity::begin_stream(const changes::Start& start) {
  if (reached_) check_filter(start);
  unused_start_ = start;
  previous_ = Position::parse(start.position);
  if (start.is_snapshot) return begin_snapshot(start);
  check_start(start);
  return Opening::changes;
}

Continuity::Opening Continuity::begin_snapshot(const changes::Start& start) {
  const Position point = Position::parse(start.position);
  if (!reached_) {
    state_.snapshot = start.position;
    state_.include = start.include;
    state_.exclude = start.exclude;
    return Opening::copy;
  }
  if (state_.snapshot.empty() || relate(point, Position::parse(state_.snapshot)) != Relation::same) {
    refuse("the stream begins with a snapshot that is not the task's first copy");
  }
  return Opening::known_copy;
}

void Continuity::check_start(const changes::Start& start) const {
  const Position from = Position::parse(start.position);
  if (state_.is_copying())
    refuse("the task's first copy was interrupted, so only a new --task can do without a snapshot");
  if (!reached_ && start.segment > 1) {
    sys::fail("the input begins with segment {} of an archive, so the earlier segments are missing",
              start.segment);
  }
  if (!reached_) return;
  const Relation relation = relate(from, *reached_);
  if (relation == Relation::ahead) {
    refuse(fmt::format("the stream starts at {}, past the task's position, so changes are missing",
                       start.position));
  }
  if (relation == Relation::unrelated) {
    refuse(fmt::format("the stream starts at {}, in an unrelated source or a log that was reset",
                       start.position));
  }
}

// A task without a copy may take more tables, which the user has filled. That ends once it has left some out,
// since those lack the changes in between.
void Continuity::check_filter(const changes::Start& start) const {
  if (state_.snapshot.empty() && !state_.is_narrowed) return;
  if (changes::Filter(start.include, start.exclude).is_wider_than({state_.include, state_.exclude})) {
    refuse("the stream's filter is wider than the task's, and another --task must copy the other tables");
  }
}

// A rule that is forgotten would leak its column, and masks under another key match none on the target.
void Continuity::check_hiding(const changes::Hiding& hiding) const {
  if (!hiding.has_rules_of(state_.hiding)) refuse("the stream lacks a rule that has hidden columns so far");
  if (!state_.hiding.key_id.empty() && hiding.key_id != state_.hiding.key_id) {
    sys::fail("the stream is masked with another key than the task's; give that key, or use another --task");
  }
}

// Fewer kinds would lose changes for good, and more would meet rows that lack the earlier ones.
void Continuity::check_ops(const changes::Start& start) const {
  if (start.ops.empty() || state_.ops.empty()) return;
  if (table_ops(start.ops, !skips_ddl_) == table_ops(state_.ops, !skips_ddl_)) return;
  refuse(
      fmt::format("the stream was made with --ops {}, and the task takes {}, so another --task must apply it",
                  sys::join(start.ops, ","), sys::join(state_.ops, ",")));
}

// Such a transaction would pass for one that the task already has.
void Continuity::check_order(Relation to_previous, bool has_changes) const {
  if (to_previous != Relation::behind && (to_previous != Relation::same || !has_changes)) return;
  refuse(fmt::format("the stream is damaged: a commit at {} follows {}, so its position {}", offered_text_,
                     previous_ ? previous_->text() : state_.position,
                     to_previous == Relation::behind ? "goes backwards" : "does not advance"));
}

bool Continuity::is_new(std::string_view position, bool has_changes) {
  offered_ = Position::parse(position);
  offered_text_ = position;
  const Relation relation = reached_ ? relate(offered_, *reached_) : Relation::ahead;
  if (relation == Relation::unrelated) refuse(fmt::format("the stream's history diverges at {}", position));
  // Not at the start, since an archive's early segments may lack a rule that came later.
  if (relation == Relation::ahead && unused_start_) {
    check_hiding(unused_start_->hiding);
    check_ops(*unused_start_);
  }
  check_order(previous_ ? relate(offered_, *previous_) : relation, has_changes);
  if (relation != Relation::ahead) previous_ = offered_;
  return relation == Relation::ahead;
}

void Continuity::advance() {
  const bool had_tables = reached_.has_value();
  reached_ = std::move(offered_);
  previous_.reset();
  state_.position.swap(offered_text_);
  // The tables that a narrower filter leaves out fall behind from here on.
  if (unused_start_) {
    state_.is_narrowed |= had_tables && changes::Filter(state_.include, state_.exclude)
                                            .is_wider_than({unused_start_->include, unused_start_->exclude});
    if (state_.ops.empty()) state_.ops = table_ops(unused_start_->ops);
    state_.include = std::move(unused_start_->include);
    state_.exclude = std::move(unused_start_->exclude);
    state_.hiding = std::move(unused_start_->hiding);
    unused_start_.reset();
  }
}

void Continuity::refuse(const std::string& reason) const {
  sys::fail("{}; the task needs: binlog-fetch{}{}{}{}{} --from {} SOURCE", reason,
            spell("--include", state_.include), spell("--exclude", state_.exclude), spell_ops(state_.ops),
            spell("--drop-column", state_.hiding.dropped), spell("--mask-column", state_.hiding.masked),
            reached_ ? sys::shell_quote(state_.position) : "snapshot");
}

}  // namespace millrace::sink
