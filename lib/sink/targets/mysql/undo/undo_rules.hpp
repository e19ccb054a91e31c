#pragma once

#include <vector>

#include "sink/target.hpp"
#include "sink/targets/mysql/rows/literal_writer.hpp"
#include "sink/targets/mysql/rows/table_cache.hpp"

// Decides which changes of an undo stream a MySQL server can take back exactly.
namespace millrace::sink::my {

// Pairs the row changes of an undo with their tables. Throws if a table cannot roll back, if a change would
// fire a trigger, or if the change that it takes back may have cascaded.
std::vector<BoundChange> bind_undo(WatchedConnection& connection, TableCache& tables,
                                   std::span<const changes::Record> records);

// Whether the foreign key changes its child's rows when `change` is made to its parent.
bool sets_off(const CascadingKey& key, const TableBinding& parent, const changes::Record& change);

// Returns the condition that `columns`, of any table, equal the columns `fields` of one of the `rows` of
// `table`.
std::string match_values(LiteralWriter& literals, const std::vector<std::string>& columns,
                         const TableBinding& table, const std::vector<std::string>& fields,
                         std::span<const changes::Row> rows);

}  // namespace millrace::sink::my
