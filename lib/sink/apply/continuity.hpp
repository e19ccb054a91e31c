#pragma once

#include <optional>
#include <string>
#include <vector>

#include "changes/position.hpp"
#include "changes/record.hpp"
#include "sink/task_state.hpp"

namespace millrace::sink {

// Decides which streams a task may take, and which of their transactions it already has. No I/O.
class Continuity {
 public:
  enum class Opening { changes, copy, known_copy };

  // Throws if the task was begun with other `renames`. A run that skips DDL needs none in its stream.
  Continuity(TaskState stored, std::vector<std::string> renames, bool skips_ddl = false);

  // Throws if the stream would leave a gap or mix two histories, and says what would be right.
  Opening begin_stream(const changes::Start& start);

  // Whether the transaction that ends at `position` is new. If so, advance() moves state() past it.
  // Throws if the stream's positions go backwards, or stand still over a transaction that `has_changes`.
  bool is_new(std::string_view position, bool has_changes);
  void advance();
  void set_statements_done(std::uint64_t count) { state_.statements_done = count; }

  // The task's state once all that was new has been applied.
  const TaskState& state() const { return state_; }

 private:
  Opening begin_snapshot(const changes::Start& start);
  void check_start(const changes::Start& start) const;
  void check_filter(const changes::Start& start) const;
  void check_hiding(const changes::Hiding& hiding) const;
  void check_ops(const changes::Start& start) const;
  void check_order(changes::Relation to_previous, bool has_changes) const;
  [[noreturn]] void refuse(const std::string& reason) const;

  TaskState state_;
  bool skips_ddl_;
  std::optional<changes::Position> reached_;
  std::optional<changes::Position> previous_;  // Where the stream stands, unless that is `reached_`.
  changes::Position offered_;
  std::string offered_text_;
  std::optional<changes::Start> unused_start_;  // Of a stream that has not yet brought anything new.
};

}  // namespace millrace::sink
