#pragma once

#include <functional>
#include <memory>

#include "binlog/schema/schema_provider.hpp"
#include "ddl/catalog.hpp"
#include "source/redaction_rules.hpp"

// What the rules demand of an ALTER TABLE, given the table's definition before it.
namespace millrace::binlog::mask {

// The definition that a table has on the source now, or null.
using PresentTable = std::function<std::shared_ptr<const ddl::Table>(const ddl::Name&)>;

// Whether an ALTER TABLE may go into the stream: not if it manages partitions that go by a hidden column,
// since it names values and a target has no such partitions. Throws if a target could not follow it: it
// removes rows by a hidden column, or changes values whose masks the target holds.
bool admit_alteration(const source::RedactionRules& rules, const LoggedStatement& statement,
                      const ddl::Context& context, const ddl::Catalog& before, const PresentTable& present);

}  // namespace millrace::binlog::mask
