#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "changes/filter.hpp"
#include "changes/record.hpp"
#include "ddl/statement.hpp"
#include "sink/targets/mysql/state/state_store.hpp"

namespace millrace::sink::my {

// A task that writes to the tables that it reads would read its own changes, and apply them again. It may
// write back a stretch of the log that has an end and lies before the task began, as an undo does.
class WriteBackGuard {
 public:
  // The store's tables must exist.
  void begin_stream(WatchedConnection& connection, const StateStore& store, const changes::Start& stream);

  // Whether the stream comes from the target's own server. If not, the checks pass.
  bool is_active() const { return filter_.has_value(); }

  // `time` is when the source made the change.
  void check(const changes::TableName& table, std::string_view time) const;
  void check(const ddl::Statement& statement, std::string_view time) const;

 private:
  std::optional<changes::Filter> filter_;
  std::optional<std::string> refused_from_;  // A time, or empty for all. Nothing if none is refused.
};

}  // namespace millrace::sink::my
