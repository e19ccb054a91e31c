#pragma once

#include <string>
#include <vector>

// What programs leave in a directory beside the data.
namespace millrace::mapreduce {

// Those of a directory's `entries`, which are in byte order, that are data. Refuses a name that may or may
// not be.
std::vector<std::string> data_entries(const std::string& directory, const std::vector<std::string>& entries);

// Refuses Hadoop's own directories where a wildcard such as job/* has put them among the operands.
void refuse_matched_side_directories(const std::vector<std::string>& operands);

}  // namespace millrace::mapreduce
