#pragma once

#include <memory>
#include <string>

#include "sink/target.hpp"
#include "sink/targets/postgres/url.hpp"
#include "sink/targets/relational/mapping_options.hpp"

namespace millrace::sink {

std::unique_ptr<Target> make_postgres_target(const std::string& url, const std::string& task,
                                             const rel::MappingOptions& mappings);

}  // namespace millrace::sink
