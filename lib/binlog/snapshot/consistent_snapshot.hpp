#pragma once

#include <cstddef>

#include "binlog/snapshot/inventory.hpp"
#include "mysql/connection.hpp"
#include "mysql/position.hpp"
#include "source/filter.hpp"

namespace millrace::binlog::snapshot {

// A view of the source's tables as of one binlog position, from which the first copy is read, so that the
// binlog can continue exactly where the copy ends. Its connections keep the tables open, so DDL on those
// tables waits.
class ConsistentSnapshot {
 public:
  // Blocks the source's writers for a moment to establish the position. If that fails for half a minute,
  // throws and names the cause.
  static ConsistentSnapshot take(const mysql::Url& url, const source::Filter& filter);

  const mysql::ServerVersion& server() const { return metadata_.server(); }
  const mysql::Position& position() const { return position_; }
  const Inventory& inventory() const { return inventory_; }

  // Returns the session from which to read the table at this index of the inventory.
  mysql::Connection& session_for(std::size_t table);

  // Call this for each table in order, after reading it. Returns how many tables are no longer held.
  std::size_t release(std::size_t table);

 private:
  explicit ConsistentSnapshot(const mysql::Url& url);
  void establish(const mysql::Url& url, const source::Filter& filter);
  void open_tables(mysql::Connection& locker);

  mysql::Connection transaction_;
  mysql::Connection metadata_;  // Queries metadata, and holds the read lock on non-transactional tables.
  mysql::Position position_;
  Inventory inventory_;
};

}  // namespace millrace::binlog::snapshot
