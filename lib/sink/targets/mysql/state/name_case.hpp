#pragma once

#include "sink/target.hpp"
#include "sink/targets/mysql/schema/replicated_ddl.hpp"

namespace millrace::sink::my {

// A target with lower_case_table_names takes names for one that its source tells apart. This notes how the
// source spells each table and database, in the connection's transaction, and throws if the statement would
// reach one that the source spells otherwise.
void check_spellings(WatchedConnection& connection, const StateStore& store, const ReplicatedDdl& change);

// Makes `is_replicated` right for the names that such a target lists, which have lost the source's spelling.
Target::TableTest for_folded_names(WatchedConnection& connection, const StateStore& store,
                                   const changes::Start& stream, const Target::TableTest& is_replicated);

}  // namespace millrace::sink::my
