#pragma once

#include <vector>

#include "mapreduce/job.hpp"
#include "mapreduce/progress_reporter.hpp"

namespace millrace::mapreduce {

// Finds the offsets at which to divide an uncompressed file into splits: the first record boundary after
// about every `size` bytes. The header stays in the first split. For CSV this reads the whole file, on all
// CPUs, since a newline inside quotes does not end a record.
std::vector<std::uint64_t> find_split_points(const InputFile& input, const TextFormat& format,
                                             std::uint64_t size, ProgressReporter& reporter);

}  // namespace millrace::mapreduce
