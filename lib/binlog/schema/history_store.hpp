#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "binlog/schema/schema_history.hpp"

namespace millrace::binlog::schema {

// The lineages under a state directory: a folder for each source, and a file for each lineage. Any number
// of processes may share them, and may extend the same lineage, since all find the same changes in a log.
class HistoryStore {
 public:
  struct StoredHistory {
    std::string path;
    SchemaHistory history;
  };

  explicit HistoryStore(std::string state_directory) : state_directory_(std::move(state_directory)) {}

  // Those of the source that `position` names, oldest first.
  std::vector<StoredHistory> load(const mysql::Position& position) const;

  // Each makes a lineage the one that is being extended.
  void create(const SchemaHistory& history);
  void resume(const std::string& path);

  // Durable on return. It returns false if the lineage has been removed meanwhile.
  [[nodiscard]] bool append(const SchemaVersion& version);

  // Notes that no change up to `reach` is missing. Losing the note only makes a later reader check the log.
  void advance(const mysql::Position& reach) const;

  // Drops what only positions before `oldest` could need, from the lineages that were read at `address`.
  // `can_resume` says whether a reader can go on from such a position all the same.
  void compact(const mysql::Position& oldest, const std::string& address,
               const std::function<bool(const mysql::Position&)>& can_resume) const;

 private:
  std::string folder_of(const mysql::Position& position) const;

  std::string state_directory_;
  std::string path_;

  // While the file is as we left it, there is no need to read it again.
  struct Tail {
    std::uint64_t inode = 0;
    std::uint64_t size = 0;
    mysql::Position position;
  } tail_;
};

}  // namespace millrace::binlog::schema
