#pragma once

#include <string>
#include <vector>

#include "changes/table.hpp"
#include "mysql/connection.hpp"
#include "source/filter.hpp"

namespace millrace::binlog::snapshot {

// The statement that creates a database, table, routine or view, with the session settings that it needs.
struct CreateStatement {
  std::string db;
  std::string name;
  std::string bytes;
  std::string charset = "utf8mb4";  // The character set of `bytes`.
  std::string collation = "utf8mb4_general_ci";
  std::string sql_mode = "NO_ENGINE_SUBSTITUTION";

  bool operator==(const CreateStatement&) const = default;
};

// The databases, tables, routines and views of a source that the filter accepts.
struct Inventory {
  std::vector<CreateStatement> databases;
  std::vector<changes::TableName> tables;
  std::size_t non_transactional = 0;  // The number of non-transactional tables, which come first.
  std::vector<CreateStatement> routines;
  std::vector<CreateStatement> views;     // Each view comes after the views that it uses.
  std::vector<std::string> broken_views;  // The views that the source itself cannot open.

  bool operator==(const Inventory&) const = default;
};

// Throws if a table cannot be copied exactly. The session must be prepared by request_stored_bytes().
Inventory take_inventory(mysql::Connection& connection, const source::Filter& filter);

}  // namespace millrace::binlog::snapshot
