#pragma once

#include <memory>
#include <string>

#include "sink/postgres/url.hpp"
#include "sink/relational/mappings.hpp"
#include "sink/target.hpp"

namespace millrace::sink {

std::unique_ptr<Target> make_postgres_target(const std::string& url, const std::string& task,
                                             const rel::Mappings& mappings);

}  // namespace millrace::sink
