#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "binlog/events/event.hpp"
#include "binlog/schema/schema_provider.hpp"

namespace millrace::binlog {

// The record of a statement whose text is in `charset`, without its time and session.
changes::Ddl ddl_record(std::string_view db, std::string_view text, std::string_view charset);

// A QUERY event, compressed or not, or the statement of a LOAD DATA. It must not outlive the event's bytes.
class QueryEvent {
 public:
  explicit QueryEvent(const Event& event);
  QueryEvent(const QueryEvent&) = delete;

  // In the client's character set.
  std::string_view text() const { return text_; }

  // When the statement ended, by the server's real clock even under SET timestamp.
  std::uint32_t end_time() const { return time_ + duration_; }

  // The text in UTF-8 and the session that it ran under.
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
