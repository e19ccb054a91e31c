#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "binlog/events/event.hpp"
#include "mysql/connection.hpp"
#include "mysql/position.hpp"

namespace millrace::binlog {

// A connection that receives a server's log as a replica does.
class DumpConnection {
 public:
  // The server sends a heartbeat each second that it has no events, so this much silence is a dead link.
  static constexpr auto kLongestSilence = std::chrono::seconds(5);

  // The protocol can ask for no later offset.
  static constexpr std::uint64_t kLastOffset = UINT32_MAX;

  enum class AtEnd { wait, stop };

  static mysql::Connection connect(const mysql::Url& url);

  // MariaDB sends the statements that rows came from only `with_queries`.
  DumpConnection(mysql::Connection connection, const mysql::LogPoint& from, AtEnd at_end,
                 bool with_queries = false);

  bool wait_readable(sys::Duration timeout) { return connection_.wait_readable(timeout); }

  // The next event, which lasts until the next call, or nothing if the server has ended the dump.
  std::optional<Event> next();

 private:
  void place(Event& event, std::size_t size);

  mysql::Connection connection_;
  ChecksumVerifier checksums_{true};
  mysql::LogPoint point_;
};

// Where an event ends, given where the one before it did. Headers hold offsets modulo 4 GB, MariaDB leaves
// out some events, and from 11.4 on it leaves the offset of most at 0.
inline std::uint64_t end_offset(std::uint64_t previous, std::uint32_t logged_end, std::size_t size) {
  return previous + (logged_end == 0 ? size : logged_end - static_cast<std::uint32_t>(previous));
}

inline bool is_heartbeat(const Event& event) {
  return event.type == EventType::heartbeat || event.type == EventType::heartbeat_v2;
}

}  // namespace millrace::binlog
