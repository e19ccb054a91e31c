#pragma once

#include <memory>

#include "sink/targets/target_kind.hpp"

namespace millrace::sink {

// Makes the target postgres://USER@HOST/DATABASE.
std::unique_ptr<Target> make_postgres_target(const TargetArguments& arguments);

}  // namespace millrace::sink
