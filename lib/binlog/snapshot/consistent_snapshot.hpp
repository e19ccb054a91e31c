#pragma once

#include <cstddef>

#include "binlog/snapshot/inventory.hpp"
#include "mysql/connection.hpp"
#include "mysql/position.hpp"
#include "source/filter.hpp"

namespace millrace::binlog::snapshot {

// The source as it stood at one position. Its tables are held open, so DDL on them waits.
class ConsistentSnapshot {
 public:
  // Holds the source's writers for a moment. If the source does not allow that within half a minute, it
  // throws and names the obstacle.
  static ConsistentSnapshot take(const mysql::Url& url, const source::Filter& filter);

  const mysql::ServerVersion& server() const { return metadata_.server(); }
  const mysql::Position& position() const { return position_; }
  const Inventory& inventory() const { return inventory_; }

  // The session that sees a table of the inventory as it was.
  mysql::Connection& session_for(std::size_t table);

  // Call it for each table in turn, once that has been read. Returns how many tables are now free again.
  std::size_t release(std::size_t table);

 private:
  explicit ConsistentSnapshot(const mysql::Url& url);
  void establish(const mysql::Url& url, const source::Filter& filter);
  void open_tables(mysql::Connection& locker);

  mysql::Connection transaction_;
  mysql::Connection metadata_;  // It asks the questions, and then holds the read lock on unversioned tables.
  mysql::Position position_;
  Inventory inventory_;
};

}  // namespace millrace::binlog::snapshot
