#pragma once

#include <string>
#include <vector>

#include "changes/table.hpp"
#include "mysql/connection.hpp"
#include "source/filter.hpp"

namespace millrace::binlog::snapshot {

// The statement that makes a database, a table, a routine or a view.
struct CreateStatement {
  std::string db;
  std::string name;
  std::string bytes;
  std::string charset = "utf8mb4";  // Of `bytes`.
  std::string collation = "utf8mb4_general_ci";
  std::string sql_mode = "NO_ENGINE_SUBSTITUTION";

  bool operator==(const CreateStatement&) const = default;
};

// What a source holds inside a filter.
struct Inventory {
  std::vector<CreateStatement> databases;
  std::vector<changes::TableName> tables;
  std::size_t non_transactional = 0;  // So many tables, the first ones, do not keep still for a transaction.
  std::vector<CreateStatement> routines;
  std::vector<CreateStatement> views;     // Each after those that it selects from.
  std::vector<std::string> broken_views;  // The source itself cannot open these.

  bool operator==(const Inventory&) const = default;
};

// Throws if a table cannot be copied exactly. The session must have had show_stored_bytes().
Inventory take_inventory(mysql::Connection& connection, const source::Filter& filter);

}  // namespace millrace::binlog::snapshot
