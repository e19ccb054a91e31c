#pragma once

#include <memory>
#include <string>

#include "sink/target.hpp"
#include "sink/targets/relational/mapping_options.hpp"

namespace millrace::sink {

// `address` is sqlite:FILE.
std::unique_ptr<Target> make_sqlite_target(const std::string& address, const std::string& task,
                                           const rel::MappingOptions& mappings);

}  // namespace millrace::sink
