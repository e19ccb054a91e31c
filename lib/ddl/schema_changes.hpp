#pragma once

#include <string>
#include <vector>

#include "changes/schema_change.hpp"
#include "ddl/catalog.hpp"

// Translates between MySQL's statements and the stream's structured schema changes.
namespace millrace::ddl {

// Works out what the statement in `record` does. `statement` is its classification, and `known` must hold
// what is known of the tables and databases that it mentions. A change to a table that is not known, or by a
// statement that is not understood, has a `cause` in place of definitions.
std::vector<changes::SchemaChange> describe_changes(const changes::Ddl& record, const Statement& statement,
                                                    const SessionContext& context, Catalog known);

// The statements that carry out an `alter`, for an empty sql_mode.
std::vector<std::string> alter_statements(const changes::SchemaChange& change);

}  // namespace millrace::ddl
