#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "changes/redaction.hpp"

namespace millrace::sink {

// The state of a task, which its target commits in the same transaction as the rows. A target stores encode()
// and need not look inside.
struct TaskState {
  std::uint64_t commits = 0;  // The number of target transactions so far.
  std::string writer;         // Random for each run. With `commits`, it identifies the last commit.
  std::string position;       // Empty until the task has applied a `commit` record.
  std::string snapshot;       // The position at which the first copy began, if the task has one.
  std::vector<std::string> include;
  std::vector<std::string> exclude;
  std::vector<std::string> renames;
  std::uint64_t statements_done = 0;  // How many DDL statements of a later transaction are already applied.
  changes::Redaction redaction = {};
  std::vector<std::string> ops = {};  // The kinds of change that the task takes. Empty until a stream says.
  bool is_narrowed = false;           // The filter now leaves out tables that the task once had.
  std::string statements_position = {};  // The transaction whose statements `statements_done` counts.

  // Whether the first copy has begun and has no position yet, so that an interruption would start it again.
  bool is_copying() const { return position.empty() && !snapshot.empty(); }

  // Whether some table is partly copied: is_copying(), or the position says so.
  bool has_unfinished_copy() const;

  bool operator==(const TaskState&) const = default;

  // One line of JSON, with a version. decode() refuses a later version.
  std::string encode() const;
  static TaskState decode(std::string_view text);
};

}  // namespace millrace::sink
