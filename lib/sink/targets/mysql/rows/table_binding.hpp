#pragma once

#include <optional>
#include <string>
#include <vector>

#include "changes/record.hpp"

namespace millrace::sink::my {

// A table as the target has it.
struct TargetTable {
  struct Column {
    std::string name;
    std::string type;  // As in "decimal(10,2) unsigned".
    std::string charset;
    bool is_nullable = false;
    bool is_generated = false;
    bool updates_itself = false;  // ON UPDATE CURRENT_TIMESTAMP.
    bool is_stored = false;       // Generated when the row is written.
    bool replaces_null = false;   // With a number or the time, even in strict mode.
    std::string doubt = {};       // Why it may be generated otherwise than on the source.
  };

  struct UniqueKey {
    std::vector<std::string> columns;        // An expression has an empty name.
    std::vector<std::string> whole_columns;  // Those of which it holds more than a prefix.
  };

  std::vector<Column> columns;
  std::vector<UniqueKey> unique_keys;  // The primary key comes first.
  bool is_transactional = true;
  changes::TableName name;  // As the target spells it, which may be in lower case.
  bool is_in_memory = false;

  // For a table that the target does not have yet.
  static TargetTable assumed_for(const changes::Table& table);
};

// A table's place among the target's foreign keys.
struct ForeignKeyInfo {
  std::optional<changes::TableName> family;  // The same for all tables that foreign keys connect.
  std::size_t depth = 0;                     // Greater than that of its parents, unless it is in a cycle.
  bool is_cyclic = false;                    // It, or an ancestor, is its own ancestor.
  bool has_all_parents = true;               // The stream carries them.
  std::vector<std::string> referenced;       // Its columns that children point to.
  bool is_deleted_with_parent = false;       // ON DELETE CASCADE.
  bool is_nulled_with_parent = false;        // ON DELETE SET NULL.
};

// A column of the stream, with what the target makes of it.
struct BoundColumn {
  changes::Column column;
  std::string quoted;
  std::string target_charset;
  bool is_written = true;  // It is not generated.
  bool updates_itself = false;
  bool is_native_json = false;   // MySQL's type, as opposed to text.
  bool has_same_labels = false;  // So an ENUM or a SET can go by number, whatever its collation.
  bool is_nullable = false;
  bool hides_century = false;  // YEAR(2).
  std::optional<unsigned> decimals =
      {};  // The D of a FLOAT(M,D) or DOUBLE(M,D), which rounds what it is given.
};

// How the changes to one table become SQL. Indexes are into `fields`, which are in the stream's order.
struct TableBinding {
  // Throws if the target's table cannot hold the stream's rows.
  TableBinding(const changes::Table& table, const TargetTable& shape, ForeignKeyInfo relatives);

  // Whether the target may act on other rows because of this change, or refuse it on their account.
  bool affects_children(const changes::Record& change) const;
  bool has_key(changes::Row row) const;

  changes::TableName name;
  std::string quoted;
  std::vector<BoundColumn> fields;
  std::vector<std::size_t> key;  // Empty if no unique key names every row.
  bool has_other_unique_key = false;
  bool has_other_columns = false;  // The stream does not fill them.
  bool is_transactional = true;
  bool is_in_memory = false;
  ForeignKeyInfo foreign_keys;
  std::vector<std::size_t> referenced;

  // Generated columns that may come out otherwise than on the source, so that each row's are compared, and
  // the message for when they do.
  std::vector<std::size_t> checked;
  std::string check_failure;

  // Rows that differ here, by their bytes, cannot collide in any unique key.
  std::vector<std::size_t> distinguishing;
};

// A row's record and its table.
struct BoundChange {
  const changes::Record* record;
  const TableBinding* table;

  // MySQL logs the delete of a child that a cascade has just removed, if one statement deletes from both.
  bool may_be_gone = false;
};

}  // namespace millrace::sink::my
