#pragma once

#include "binlog/schema/schema_provider.hpp"
#include "ddl/catalog.hpp"
#include "source/redaction_rules.hpp"

namespace millrace::binlog::mask {

// Throws if the table `created`, made by CREATE TABLE ... SELECT, may hold hidden values in clear. If the log
// does not show where its columns came from, a rule must name the table.
void check_selected(const source::RedactionRules& rules, const ddl::Table& created,
                    const LoggedStatement& statement, const ddl::SessionContext& context,
                    const ddl::Catalog& catalog);

}  // namespace millrace::binlog::mask
