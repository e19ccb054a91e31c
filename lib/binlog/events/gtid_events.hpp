#pragma once

#include <cstdint>
#include <string>

#include "binlog/events/event.hpp"
#include "mysql/gtid.hpp"

namespace millrace::binlog {

// What the event that opens a transaction says, on either kind of server.
struct GtidEvent {
  enum class Kind : std::uint8_t { anonymous, mysql, mariadb };

  Kind kind = Kind::anonymous;
  std::string uuid;
  std::string tag;
  std::uint64_t number = 0;
  std::uint32_t domain = 0;
  std::uint32_t server = 0;
  std::uint32_t commit_time = 0;  // MySQL 8 tells it.
  bool stands_for_begin = false;  // On MariaDB, unless a single statement follows.

  // Replaces all fields. The strings keep their memory.
  void read(const Event& event);
  void add_to(mysql::GtidSet& set) const;
};

// The event near the start of a file that sums up the earlier files.
mysql::GtidSet parse_earlier_gtids(const Event& event);

}  // namespace millrace::binlog
