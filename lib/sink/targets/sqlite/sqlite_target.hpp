#pragma once

#include <memory>

#include "sink/targets/target_kind.hpp"

namespace millrace::sink {

// Makes the target sqlite:FILE.
std::unique_ptr<Target> make_sqlite_target(const TargetArguments& arguments);

}  // namespace millrace::sink
