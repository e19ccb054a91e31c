#pragma once

#include <memory>

#include "sink/targets/target_kind.hpp"

// The targets that hold tables but do not speak MySQL's SQL. See millrace-targets(7).
namespace millrace::sink::rel {

class Database;

// DDL is transactional in both databases, so a statement commits together with the position, as rows do.
std::unique_ptr<Target> make_target(std::unique_ptr<Database> database, const TargetArguments& arguments);

}  // namespace millrace::sink::rel
