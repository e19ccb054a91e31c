#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "binlog/events/event.hpp"
#include "mysql/connection.hpp"
#include "mysql/position.hpp"

namespace millrace::binlog {

// A connection over which a server streams its binlog, as it does to a replica.
class DumpConnection {
 public:
  // An idle server sends a heartbeat every second, so a silence this long means that the connection is dead.
  static constexpr auto kLongestSilence = std::chrono::seconds(5);

  // The largest start offset that the protocol can express.
  static constexpr std::uint64_t kLastOffset = UINT32_MAX;

  // What the server does at the end of its log: wait for more events, or end the dump.
  enum class AtEnd { wait, stop };

  static mysql::Connection connect(const mysql::Url& url);

  // MariaDB sends the statements that produced rows only if `with_queries` is set.
  DumpConnection(mysql::Connection connection, const mysql::LogPoint& from, AtEnd at_end,
                 bool with_queries = false);

  bool wait_readable(sys::Duration timeout) { return connection_.wait_readable(timeout); }

  // Returns the next event, which is valid until the next call, or nothing if the server has ended the dump.
  std::optional<Event> next();

 private:
  void place(Event& event, std::size_t size);

  mysql::Connection connection_;
  ChecksumVerifier checksums_{true};
  mysql::LogPoint point_;
};

// Computes an event's end offset from that of the previous event. The header alone is not enough: it holds
// the offset modulo 4 GB, MariaDB skips some events, and from 11.4 on it logs most offsets as 0.
inline std::uint64_t end_offset(std::uint64_t previous, std::uint32_t logged_end, std::size_t size) {
  return previous + (logged_end == 0 ? size : logged_end - static_cast<std::uint32_t>(previous));
}

inline bool is_heartbeat(const Event& event) {
  return event.type == EventType::heartbeat || event.type == EventType::heartbeat_v2;
}

}  // namespace millrace::binlog
