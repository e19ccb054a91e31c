#pragma once

#include <span>
#include <vector>

#include "changes/codec/json.hpp"
#include "changes/schema_change.hpp"
#include "sys/text/json_writer.hpp"

// Table definitions and schema changes as JSON, in the form that millrace-stream(5) gives them. The readers
// throw a sys::Error that names the fault.
namespace millrace::changes {

// The JSON does not hold the table's own name, so that a record can be given another.
void write_definition(sys::JsonWriter& json, const TableDefinition& table);
SharedDefinition read_definition(const Json& json, const TableName& name);

void write_changes(sys::JsonWriter& json, std::span<const SchemaChange> changes);
std::vector<SchemaChange> read_changes(const Json& json);

}  // namespace millrace::changes
