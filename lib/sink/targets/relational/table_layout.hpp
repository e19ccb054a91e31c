#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "changes/schema_change.hpp"
#include "changes/table.hpp"

// How a table of the source lies in a database that does not speak MySQL's SQL.
namespace millrace::sink::rel {

using Columns = std::vector<std::size_t>;

inline constexpr std::size_t kMaxIndexColumns = 32;

enum class NameKind : std::uint8_t { database, table, column };

// What a kind of database can hold, and how it spells things.
struct DatabaseTraits {
  std::string_view product;
  bool holds_any_value;  // Dates that no calendar has, NUL in text, and bytes in a column of text.
  bool alters_in_place;  // It can change a column's type and the key, but not the order of columns.
  std::size_t max_index_entry_bytes;
  std::string (*column_type)(const changes::ColumnDefinition&);
  bool (*allows_name)(NameKind, std::string_view);
  std::string (*quote_table)(const changes::ObjectName&);
  std::string (*identity)(
      const changes::ObjectName&);  // Equal for names that the database takes for the same.

  // The SQL function that shortens values of this type for an index, or nothing if they always fit.
  std::string_view (*digest_function)(std::string_view sql_type) = nullptr;
};

// What is remembered of a table besides its definition.
struct TableProvenance {
  std::string id;            // Random. The names of its indexes hold it, so that they outlast a rename.
  bool is_hashed = false;    // Its own name was taken.
  bool is_adopted = false;   // The user created it.
  bool is_inferred = false;  // From row metadata, which has neither defaults nor foreign keys.
};

struct FieldLayout {
  const changes::ColumnDefinition* source;
  changes::Type type;
  std::string name;
  std::string quoted;
  std::string sql_type;
};

struct TableLayout {
  struct Index {
    std::string name;
    Columns columns;
  };

  TableLayout(std::shared_ptr<const changes::TableDefinition> table, TableProvenance origin,
              const DatabaseTraits& traits);

  // The quoted names of columns, with commas between them.
  std::string list(const Columns& columns) const;

  // What an update by key assigns: the key itself only if there is nothing else.
  Columns non_key_columns() const;
  std::string key_name() const { return "millrace_" + provenance.id + "_key"; }
  std::string image_index_name() const { return "millrace_" + provenance.id + "_rows"; }
  std::string text() const { return source->name.text(); }

  std::shared_ptr<const changes::TableDefinition> source;
  TableProvenance provenance;
  changes::ObjectName stored_name;
  std::string quoted;
  std::vector<FieldLayout> fields;
  Columns all;
  Columns key;

  // None is unique: the source has enforced that, and a set of changes may pass through a duplicate.
  std::vector<Index> indexes;
};

// The foreign keys by which a parent's changes reach this table.
std::vector<const changes::ForeignKey*> cascading_keys(const changes::TableDefinition& table);

// Whether a signed 64-bit integer is too small for some of the column's values.
bool exceeds_int64(const changes::ColumnDefinition& column);

// In double quotes.
std::string quote(std::string_view name);

changes::ObjectName stored_name_of(const changes::ObjectName& name, bool is_hashed,
                                   const DatabaseTraits& traits);

}  // namespace millrace::sink::rel
