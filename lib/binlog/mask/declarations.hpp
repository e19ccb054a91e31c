#pragma once

#include <map>
#include <string>
#include <string_view>

#include "changes/schema_change.hpp"
#include "ddl/table.hpp"
#include "source/redaction_rules.hpp"

namespace millrace::binlog::mask {

using source::Treatment;

// For each masked column that a statement adds, the mask that the table's existing rows get in it.
using DefaultMasks = std::map<std::string, std::string>;

// Rewrites DDL so that it names no hidden value and a target can hold the redacted rows. A masked column
// becomes CHAR(64). A dropped column becomes nullable and loses its default. Both stay in the table, so that
// later statements on them and their indexes still run. A table that is partitioned by a hidden column gets a
// single partition.
//
// Throws if the statement would move hidden data out of its rule's reach, as a rename or a generated column
// can.
std::string redeclare(std::string_view sql, std::string_view db, const ddl::Dialect& dialect,
                      const source::RedactionRules& rules, const DefaultMasks& default_masks = {});

// The same for the CREATE TABLE in a `table` record. The rules go by the record's name for the table.
std::string redeclare(const changes::Table& table, const ddl::Dialect& dialect,
                      const source::RedactionRules& rules);

// The same for a structured definition.
changes::SharedDefinition redeclare(const ddl::Table& table, const ddl::Dialect& dialect,
                                    const source::RedactionRules& rules);

// The same for a structured change.
void redeclare(changes::SchemaChange& change, const ddl::Dialect& dialect,
               const source::RedactionRules& rules, const DefaultMasks& default_masks);

}  // namespace millrace::binlog::mask
