#pragma once

#include <optional>
#include <string>
#include <vector>

#include "changes/record.hpp"

namespace millrace::sink::my {

// A table as the target has it.
struct Shape {
  struct Column {
    std::string name;
    std::string type;  // As in "decimal(10,2) unsigned".
    std::string charset;
    bool is_nullable = false;
    bool is_generated = false;
    bool updates_itself = false;  // ON UPDATE CURRENT_TIMESTAMP.
    bool is_stored = false;       // Generated when the row is written.
  };

  struct UniqueKey {
    std::vector<std::string> columns;        // An expression has an empty name.
    std::vector<std::string> whole_columns;  // Those of which it holds more than a prefix.
  };

  std::vector<Column> columns;
  std::vector<UniqueKey> unique_keys;  // The primary key comes first.
  bool is_transactional = true;
  changes::TableName name;  // As the target spells it, which may be in lower case.
  bool generates_by_zone = false;

  // For a table that the target does not have yet.
  static Shape assumed_for(const changes::Table& table);
};

// A table's place among the target's foreign keys.
struct Kinship {
  std::optional<changes::TableName> family;  // The same for all tables that foreign keys connect.
  std::size_t depth = 0;                     // Greater than that of its parents, unless it is in a cycle.
  bool is_cyclic = false;                    // It, or an ancestor, is its own ancestor.
  bool has_all_parents = true;               // The stream carries them.
  std::vector<std::string> referenced;       // Its columns that children point to.
};

// A column of the stream, with what the target makes of it.
struct Field {
  changes::Column column;
  std::string quoted;
  std::string target_charset;
  bool is_written = true;  // It is not generated.
  bool updates_itself = false;
  bool is_native_json = false;   // MySQL's type, as opposed to text.
  bool has_same_labels = false;  // So an ENUM or a SET can go by number, whatever its collation.
};

// How the changes to one table become SQL. Indexes are into `fields`, which are in the stream's order.
struct Binding {
  // Throws if the target's table cannot hold the stream's rows.
  Binding(const changes::Table& table, const Shape& shape, Kinship relatives);

  // Whether the target may act on other rows because of this change, or refuse it on their account.
  bool affects_children(const changes::Record& change) const;
  bool has_key(changes::Row row) const;

  changes::TableName name;
  std::string quoted;
  std::vector<Field> fields;
  std::vector<std::size_t> key;  // Empty if no unique key names every row.
  bool has_other_unique_key = false;
  bool has_other_columns = false;  // The stream does not fill them.
  bool is_transactional = true;
  Kinship kin;
  std::vector<std::size_t> referenced;

  // Generated columns that the time zone of the source's session may have had a part in.
  std::vector<std::size_t> zoned;

  // Rows that differ here, by their bytes, cannot collide in any unique key.
  std::vector<std::size_t> distinguishing;
};

// A row's record and its table.
struct Change {
  const changes::Record* record;
  const Binding* table;
};

}  // namespace millrace::sink::my
