#pragma once

#include <optional>
#include <vector>

#include "sink/target.hpp"
#include "sink/targets/mysql/schema/replicated_ddl.hpp"

namespace millrace::sink::my {

// A database on the target may hold tables, views and routines that the filter leaves out. These are the
// statements that stand for a DROP or CREATE DATABASE and spare them. All can run twice. Nothing if the
// source's own statement will do.
std::optional<std::vector<changes::Ddl>> spare_own_objects(WatchedConnection& connection,
                                                           const ReplicatedDdl& change,
                                                           const Target::TableTest& is_replicated);

}  // namespace millrace::sink::my
