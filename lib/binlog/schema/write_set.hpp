#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "ddl/cursor.hpp"
#include "ddl/statement.hpp"

// Which tables a statement changes, where the log holds its text in place of its rows.
namespace millrace::binlog::schema {

// One table of a join, and its alias.
struct TableReference {
  ddl::Name table;
  std::string alias;

  bool is_called(const std::string& name) const;
};

// Reads a list of tables, up to the clause that follows it. Derived tables are left out.
std::vector<TableReference> read_references(ddl::Cursor& in, const std::string& db);

struct WriteSet {
  std::set<ddl::Name> tables;  // When in doubt, all that a multi-table UPDATE or DELETE joins.
  std::set<ddl::Name> calls;   // All that may be routines, with their own names in lower case.
  bool is_unknown = false;     // The text is hidden or cannot be read.
};

// Of one statement, or of the body of a trigger or a routine.
WriteSet writes_in(std::string_view sql, const std::string& db, const ddl::Dialect& dialect);

// The triggers, views and routines through which a statement may change tables that it does not name.
// Nothing is ever removed, so an answer errs towards a change.
class IndirectWrites {
 public:
  // Writing to `table`, which may be a view or have a trigger, also does this.
  void add_to_table(const ddl::Name& table, WriteSet writes) { of_tables_.emplace(table, std::move(writes)); }
  void add_to_routine(const ddl::Name& routine, WriteSet writes);

  // Learns from a statement that defines a trigger, a view or a routine, or renames a table.
  void note(std::string_view sql, const std::string& db, const ddl::Dialect& dialect);

  // How a statement that makes these writes may change a table that `matters`, as in "through d.t it may
  // change d.u". Nothing if it cannot. `visit` is called for every other table that it may write to.
  std::optional<std::string> find(const WriteSet& writes,
                                  const std::function<bool(const ddl::Name&)>& matters,
                                  const std::function<void(const ddl::Name&)>& visit) const;

 private:
  std::multimap<ddl::Name, WriteSet> of_tables_;
  std::multimap<ddl::Name, WriteSet> of_routines_;
};

}  // namespace millrace::binlog::schema
