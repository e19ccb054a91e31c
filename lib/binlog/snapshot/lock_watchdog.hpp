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

// DDL on a table that the copy holds open waits for the copy, and every later statement on that table
// queues behind the DDL. The watchdog notices that by joining the queue, and then ends the program with
// status 1. It cannot leave that to the copying thread, which a stalled reader may hold in a write.
class LockWatchdog {
 public:
  // `held` is in the order in which the copy lets the tables go.
  LockWatchdog(const mysql::Url& url, std::vector<changes::TableName> held);
  LockWatchdog(const LockWatchdog&) = delete;
  LockWatchdog& operator=(const LockWatchdog&) = delete;
  ~LockWatchdog();

  // The copy no longer holds the first `count` tables.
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
