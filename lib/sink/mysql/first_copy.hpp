#pragma once

#include "sink/mysql/schema_change.hpp"

// A copy notes each object before it makes it, and replaces nothing that it has not noted.
namespace millrace::sink::my {

// Drops what an interrupted copy made, and empties the tables that it found empty.
void undo_copy(Link& link, const StateStore& store);

// Runs a statement of the copy. An empty table of the same name is used as it is, and one with rows refused.
void create_for_copy(Link& link, const StateStore& store, const SchemaChange& change);

}  // namespace millrace::sink::my
