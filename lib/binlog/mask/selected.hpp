#pragma once

#include "binlog/schema/schema_provider.hpp"
#include "ddl/catalog.hpp"
#include "source/redaction_rules.hpp"

namespace millrace::binlog::mask {

// Throws if `created`, which a CREATE TABLE ... SELECT made, may hold hidden values in clear. Where the log
// does not show what its columns came from, it passes only if a rule singles it out.
void check_selected(const source::RedactionRules& rules, const ddl::Table& created,
                    const LoggedStatement& statement, const ddl::Context& context,
                    const ddl::Catalog& catalog);

}  // namespace millrace::binlog::mask
