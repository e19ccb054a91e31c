#pragma once

#include <memory>

#include "sink/target.hpp"
#include "sink/targets/relational/mapping_options.hpp"

// The targets that hold tables but do not speak MySQL's SQL. See millrace-targets(7).
namespace millrace::sink::rel {

class Database;

// DDL is transactional in both databases, so a statement commits together with the position, as rows do.
std::unique_ptr<Target> make_target(std::unique_ptr<Database> database, const std::string& task,
                                    const MappingOptions& mappings);

}  // namespace millrace::sink::rel
