#pragma once

#include <set>
#include <string>

#include "sink/targets/mysql/schema/replicated_ddl.hpp"

namespace millrace::sink::my {

// A restart of the target empties its MEMORY tables and leaves the task's position. So each commit notes
// which of them have rows, and one that is found empty after that has lost them.
class MemoryTables {
 public:
  // Reads the notes, and returns a table that has lost its rows, if any.
  std::optional<ddl::Name> recover(WatchedConnection& connection, const StateStore& store);

  // The open transaction writes to this MEMORY table, or runs this statement.
  void touch(const ddl::Name& table) { touched_.insert(table); }
  void touch(WatchedConnection& connection, const StateStore& store, const ReplicatedDdl& change);

  // The statements that bring the notes up to date in that transaction.
  std::string take_notes(WatchedConnection& connection, const StateStore& store);

 private:
  std::set<ddl::Name> touched_;
  bool has_notes_ = false;
};

}  // namespace millrace::sink::my
