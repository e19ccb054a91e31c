#pragma once

#include <map>
#include <string>
#include <string_view>

#include "changes/schema_change.hpp"
#include "ddl/table.hpp"
#include "source/redaction_rules.hpp"

namespace millrace::binlog::mask {

using source::Treatment;

// The masks that the rows of a table get in the columns that a statement adds, by the columns' names.
using DefaultMasks = std::map<std::string, std::string>;

// Rewrites DDL so that it names no hidden value, and a target can hold what the rules leave of the rows: a
// masked column becomes CHAR(64), and a dropped one is nullable and has no default. Both keep their place, so
// that later statements about them and their indexes still run. Partitions that go by a hidden column become
// one.
//
// Throws if the statement would take data out from under its rule, as a rename or a generated column can.
std::string redeclare(std::string_view sql, std::string_view db, const ddl::Dialect& dialect,
                      const source::RedactionRules& rules, const DefaultMasks& default_masks = {});

// The same for the CREATE TABLE of a `table` record, whatever name it holds.
std::string redeclare(const changes::Table& table, const ddl::Dialect& dialect,
                      const source::RedactionRules& rules);

// The same for a structured definition.
changes::SharedDefinition redeclare(const ddl::Table& table, const ddl::Dialect& dialect,
                                    const source::RedactionRules& rules);

// The same for a structured change.
void redeclare(changes::SchemaChange& change, const ddl::Dialect& dialect,
               const source::RedactionRules& rules, const DefaultMasks& default_masks);

}  // namespace millrace::binlog::mask
