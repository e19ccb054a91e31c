#pragma once

#include <optional>
#include <vector>

#include "sink/target.hpp"
#include "sink/targets/mysql/schema/replicated_ddl.hpp"

namespace millrace::sink::my {

// A database on the target may hold objects that the filter leaves out. This returns statements that replace
// a DROP or CREATE DATABASE and keep those objects. Each is safe to run twice. Returns nothing if the
// source's own statement is safe.
std::optional<std::vector<changes::Ddl>> replace_database_statement(WatchedConnection& connection,
                                                                    const ReplicatedDdl& change,
                                                                    const Target::TableTest& is_replicated);

}  // namespace millrace::sink::my
