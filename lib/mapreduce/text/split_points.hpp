#pragma once

#include <vector>

#include "mapreduce/job.hpp"
#include "mapreduce/progress_reporter.hpp"

namespace millrace::mapreduce {

// The offsets at which a plain file may be cut: for each stretch of `size` bytes, the end of the record in
// which it ends. The header stays with the first. For CSV this reads the whole file, on all CPUs, since only
// its quotes tell which newlines end records.
std::vector<std::uint64_t> find_split_points(const InputFile& input, const TextFormat& format,
                                             std::uint64_t size, ProgressReporter& reporter);

}  // namespace millrace::mapreduce
