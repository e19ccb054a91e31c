#pragma once

#include <optional>
#include <string>

#include "ddl/catalog.hpp"
#include "sink/targets/mysql/schema/differences.hpp"
#include "sink/targets/mysql/session/watched_connection.hpp"

namespace millrace::sink::my {

class ReplicatedDdl;

// A table would not be, or is not, on the target what it is on the source. The message lacks the way on.
class SchemaMismatch : public sys::Error {
 public:
  using sys::Error::Error;
};

// Works out what a CREATE or ALTER TABLE did on the source, by reading it as the source did and applying it
// to the target's table as it was, and holds the target to that. Each check throws a SchemaMismatch. Other
// statements pass, and so do those that lib/ddl cannot read.
class TableCheck {
 public:
  // `before` is what show_create() said of the statement's table before it ran.
  TableCheck(WatchedConnection& connection, const ReplicatedDdl& change,
             const std::optional<std::string>& before);

  // What can be told without running the statement, which may destroy values.
  void check_before() const;
  void check_after() const;

  // For a table that exists, and is to be used in place of the one that the statement would create.
  void check_existing(std::string_view printed) const;

 private:
  std::optional<ddl::TableChange> predict(std::string_view sql, const ddl::Dialect& dialect) const;
  std::optional<ddl::Table> parse(std::string_view printed, const ddl::Name& name) const;
  ddl::Table with_collations(ddl::Table table, std::string_view utf8mb4) const;
  ddl::Table as_on_target(ddl::Table table) const;
  void check_existing_rows() const;
  void refuse_if(const std::string& difference, std::string_view verb) const;

  WatchedConnection& connection_;
  const ReplicatedDdl& change_;
  ServerFlavors flavors_;
  ddl::Catalog catalog_;
  std::optional<ddl::TableChange> result_;
  ddl::Table expected_;
};

}  // namespace millrace::sink::my
