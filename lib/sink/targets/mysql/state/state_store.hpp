#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "sink/targets/mysql/session/watched_connection.hpp"
#include "sink/task_state.hpp"

namespace millrace::sink::my {

// What a task is in the middle of, beside its state.
enum class NoteKind {
  ddl,         // A statement may have run.
  lane,        // A lane has committed its share of a batch.
  copied,      // The copy under way made this object, or fills it.
  rows,        // It has written so many rows to a table, through one connection.
  unsafe,      // A table without transactions is being written to.
  definition,  // How a table looked before a statement, or when the copy under way had made it.
  memory,      // A MEMORY table had rows at the last commit.
  spelling,    // How the source spells a name that the target has folded to lower case.
  write_back,  // The task began to write to its own source at this time.
};

using Notes = std::map<std::string, std::string>;  // Items and their details.

// A task's rows in the tables `millrace`.`tasks` and `millrace`.`notes`, which row-sink(1) describes.
class StateStore {
 public:
  explicit StateStore(const std::string& task);

  // Whether the tables are there. Throws if a later release made them.
  static bool exists(WatchedConnection& connection);
  static void create(WatchedConnection& connection);

  // The tables must exist. `suffix` ends the SELECT.
  TaskState read(WatchedConnection& connection, std::string_view suffix = "") const;
  Notes read(WatchedConnection& connection, NoteKind kind) const;
  std::optional<std::string> detail(WatchedConnection& connection, NoteKind kind,
                                    std::string_view item) const;

  // For a process that does not hold the task's lock.
  TaskState peek(WatchedConnection& connection) const;

  // Statements for the caller's transaction, each with its semicolon.
  std::string save(const TaskState& state) const;
  std::string add(NoteKind kind, std::string_view item, std::string_view detail) const;
  std::string increase(NoteKind kind, std::string_view item, std::uint64_t amount) const;
  std::string remove(NoteKind kind, std::string_view item) const;
  std::string clear(NoteKind kind) const;

 private:
  std::string task_;  // As a literal.
};

}  // namespace millrace::sink::my
