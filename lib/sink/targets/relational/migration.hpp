#pragma once

#include <optional>
#include <vector>

#include "sink/targets/relational/convert.hpp"
#include "sink/targets/relational/database.hpp"
#include "sink/targets/relational/rows/table_binding.hpp"

namespace millrace::sink::rel {

inline constexpr std::string_view kByHand =
    "make the same change on the target, and pass over the statement with --ddl skip";

// What an ALTER TABLE comes to on a target. No I/O.
struct Migration {
  Migration(const TableLayout& old_layout, const TableLayout& new_layout,
            changes::ColumnOrigins column_origins, const DatabaseTraits& traits);

  const TableLayout& before;
  const TableLayout& after;
  changes::ColumnOrigins origins;
  Columns added;  // Of `after`, as are the next two.
  Columns renamed;
  Columns converted;  // Their values may change.
  Columns dropped;    // Of `before`.
  bool changes_key = false;
  bool rewrites = false;  // Every row has to be read and written again.
};

void create_table(Database& database, const TableLayout& table);
void create_indexes(Database& database, const TableLayout& table);

// The table already has the name of `plan.after`. Throws if the outcome for some row is not certain.
void migrate(Database& database, const Migration& plan, const ValueMapper& mapper,
             const changes::SchemaChange& change);

}  // namespace millrace::sink::rel
