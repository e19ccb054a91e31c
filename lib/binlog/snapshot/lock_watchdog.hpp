#pragma once

#include <condition_variable>
#include <cstddef>
#include <mutex>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "changes/table.hpp"
#include "mysql/connection.hpp"

namespace millrace::binlog::snapshot {

// Protects the source's users from a snapshot that blocks them, by ending the program with status 1. DDL on a
// table that the snapshot holds must wait, and all later statements on that table queue behind the DDL. The
// watchdog detects such a queue by trying to open the tables. It has its own thread, since a stalled reader
// may block the copying thread in a write.
class LockWatchdog {
 public:
  // `held` lists the tables in the order in which the snapshot releases them.
  LockWatchdog(const mysql::Url& url, std::vector<changes::TableName> held);
  LockWatchdog(const LockWatchdog&) = delete;
  LockWatchdog& operator=(const LockWatchdog&) = delete;
  ~LockWatchdog();

  // Reports that the snapshot no longer holds the first `count` tables.
  void released(std::size_t count);

 private:
  void watch();
  bool has_process_privilege();
  bool pause(sys::Duration duration);
  bool source_is_blocked(int seconds);
  bool can_open(std::span<const changes::TableName> tables);
  std::string waiting_statement();
  void give_up(const std::string& reason);

  mysql::Connection connection_;
  const std::vector<changes::TableName> held_;

  std::mutex mutex_;
  std::condition_variable wake_;
  std::size_t released_ = 0;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace millrace::binlog::snapshot
