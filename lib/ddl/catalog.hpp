#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "changes/schema_change.hpp"
#include "ddl/table.hpp"

namespace millrace::ddl {

// The session that a statement ran in.
struct Context {
  std::string db;
  Dialect dialect;
  std::string server_collation{};  // What a new database gets. Empty if it is not known.

  // The text came from SHOW CREATE TABLE, which prints a character of four bytes in a label as '?'.
  bool printed_by_server = false;
};

// What a statement did to one table.
struct TableChange {
  std::optional<Name> from;  // None if the table is new.
  std::optional<Name> to;    // None if it is gone.

  // Each is null where its name is missing, and where the table's shape is not known.
  std::shared_ptr<const Table> before;
  std::shared_ptr<const Table> after;

  // For each column of `after`, its index in `before`. None for a new column, whose filler() the rows get.
  changes::ColumnOrigins origins;

  std::string doubt;  // Why `after` is not known.
};

// Whether a CREATE TABLE has the lines and indents that SHOW CREATE TABLE gives it.
bool is_laid_out_by_server(std::string_view sql);

// Reads a CREATE TABLE that spells out its columns, as SHOW CREATE TABLE and to_sql() do. `database` is the
// encoding of a table that names none. Throws if it cannot.
Table parse_table(std::string_view sql, const Context& context, const Encoding& database = {});

// The columns and foreign keys that an ALTER TABLE adds, as far as they can be told without the table.
// Throws if the statement cannot be read.
Table additions(std::string_view sql, const Context& context);

// Which options a CREATE TABLE does not leave to its session and its database.
struct NamedOptions {
  bool engine = false;
  bool encoding = false;
};

// None, if the statement cannot be read.
NamedOptions named_options(std::string_view sql, const Context& context);

// The tables of a server as statements shape them. It does no I/O, and copying it is cheap.
class Catalog {
 public:
  struct Entry {
    std::shared_ptr<const Table> table;  // Null if the table is in doubt.
    std::string doubt;
  };

  // Says whether a table or database that has no entry is sure not to exist. It decides whether
  // CREATE ... IF NOT EXISTS did anything. By default all are.
  using Scope = std::function<bool(const Name&)>;
  Catalog() = default;
  explicit Catalog(Scope scope) : scope_(std::move(scope)) {}

  // Follows a statement that succeeded on the server, and returns its changes in the order in which they
  // happen: one for each pair of a RENAME, each table of a dropped database, and each child whose foreign
  // key follows its parent. CREATE OR REPLACE drops first. A statement that it cannot understand puts
  // the tables that it touches in doubt.
  std::vector<TableChange> apply(std::string_view sql, const Context& context);

  // A copy that holds only the tables and databases that `statement` mentions.
  Catalog excerpt(const Statement& statement) const;

  std::shared_ptr<const Table> find(const Name& name) const;
  const std::map<Name, Entry>& tables() const { return tables_; }
  const std::map<std::string, Encoding>& databases() const { return databases_; }

  void put(Table table);
  void put(const Name& name, Entry entry) { tables_[name] = std::move(entry); }
  void erase(const Name& name) { tables_.erase(name); }
  void put_database(const std::string& db, Encoding encoding) { databases_[db] = std::move(encoding); }
  void erase_database(const std::string& db) { databases_.erase(db); }

 private:
  class Step;

  std::map<Name, Entry> tables_;
  std::map<std::string, Encoding> databases_;
  Scope scope_;
  std::set<Name> watched_;  // Outside the scope, what we saw dropped, and the databases that we saw made.
};

}  // namespace millrace::ddl
