#pragma once

#include <memory>
#include <string>

#include "sink/target.hpp"
#include "sys/text/units.hpp"

namespace millrace::sink {

// A segment ends at the first commit past either limit.
struct SegmentLimits {
  std::uint64_t size = 256 << 20;  // Before compression.
  sys::Duration age = std::chrono::minutes(10);
};

std::unique_ptr<Target> make_archive_target(std::string directory, std::string task, SegmentLimits rotation);

}  // namespace millrace::sink
