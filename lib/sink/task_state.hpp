#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "changes/hiding.hpp"

namespace millrace::sink {

// What a target keeps for a task, in the same transaction as the rows. A target stores encode() and need
// not look inside.
struct TaskState {
  std::uint64_t commits = 0;  // 0 for a new task.
  std::string writer;         // Random for each run. With `commits`, it tells whose commit was the last.
  std::string position;       // Empty for a new task, and until its first copy is complete.
  std::string snapshot;       // The point of the first copy, if there is one.
  std::vector<std::string> include;
  std::vector<std::string> exclude;
  std::vector<std::string> renames;
  std::uint64_t statements_done = 0;  // Of the next transaction with DDL, if it has several.
  changes::Hiding hiding = {};
  std::vector<std::string> ops = {};  // The kinds of change that the task takes. Empty until a stream says.
  bool is_narrowed = false;           // Its filter has left out tables that it once had.

  bool is_copying() const { return position.empty() && !snapshot.empty(); }
  bool operator==(const TaskState&) const = default;

  // One line of JSON, with a version. decode() refuses a later one.
  std::string encode() const;
  static TaskState decode(std::string_view text);
};

}  // namespace millrace::sink
