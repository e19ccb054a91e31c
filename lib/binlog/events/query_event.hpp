#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "binlog/events/event.hpp"
#include "binlog/schema/schema_provider.hpp"

namespace millrace::binlog {

// Makes the `ddl` record for a statement whose text is in `charset`. The caller adds the time and the
// session.
changes::Ddl ddl_record(std::string_view db, std::string_view text, std::string_view charset);

// A parsed event that holds SQL text: QUERY, compressed or not, or the statement of a LOAD DATA. It points
// into the event's bytes and must not outlive them.
class QueryEvent {
 public:
  explicit QueryEvent(const Event& event);
  QueryEvent(const QueryEvent&) = delete;

  // The statement, in the client's character set.
  std::string_view text() const { return text_; }

  // When the statement ended, by the server's real clock even under SET timestamp.
  std::uint32_t end_time() const { return time_ + duration_; }

  // Returns the statement in UTF-8, with the session variables that it ran under.
  LoggedStatement statement(const mysql::ServerVersion& server) const;

  // MariaDB's binlog_alter_two_phase logs an ALTER when it starts, and again when it commits or fails.
  bool is_uncommitted_alter() const;

 private:
  std::uint32_t time_;
  std::uint32_t duration_;
  std::string_view variables_;
  std::string_view db_;
  std::string_view text_;
  std::string expanded_;
};

}  // namespace millrace::binlog
