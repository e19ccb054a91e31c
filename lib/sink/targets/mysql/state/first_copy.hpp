#pragma once

#include <span>

#include "sink/targets/mysql/rows/table_binding.hpp"
#include "sink/targets/mysql/schema/replicated_ddl.hpp"

// A copy notes each object before it makes it and counts the rows that it writes. It replaces nothing else.
namespace millrace::sink::my {

// Drops what an interrupted copy made, and empties the tables that it found empty or that have been altered
// since. Throws, before it changes anything, if one of them has rows other than those that were counted.
void undo_copy(WatchedConnection& connection, const StateStore& store);

// Statements that count these rows as the copy's own. They belong in the transaction that writes the rows, or
// before it if their table has none. Each lane has its own counts, so that none waits for another.
std::string count_copied(const StateStore& store, std::size_t lane, std::span<const BoundChange> rows);

// Runs a statement of the copy. An empty table of the same name is used, and one with rows refused. Throws a
// SchemaMismatch if the table, found or made, is not like the source's.
void create_for_copy(WatchedConnection& connection, const StateStore& store, const ReplicatedDdl& change);

}  // namespace millrace::sink::my
