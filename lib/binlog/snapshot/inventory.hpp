#pragma once

#include <string>
#include <vector>

#include "changes/table.hpp"
#include "mysql/connection.hpp"
#include "source/filter.hpp"

namespace millrace::binlog::snapshot {

// The CREATE statement of one database, table, routine or view, which a snapshot sends so that the target can
// create the object. It includes the session settings under which the statement must run.
struct CreateStatement {
  std::string db;
  std::string name;
  // The statement's SQL.
  std::string bytes;
  std::string charset = "utf8mb4";  // The character set of `bytes`.
  std::string collation = "utf8mb4_general_ci";
  std::string sql_mode = "NO_ENGINE_SUBSTITUTION";

  bool operator==(const CreateStatement&) const = default;
};

// The list of everything that a snapshot will copy: the source's databases, tables, routines and views that
// the filter accepts. The snapshot uses it to lock the tables, and to create and copy the objects in order.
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
