#pragma once

#include <string>
#include <vector>

// Side files are the files that programs leave beside data, such as _SUCCESS, checksums and editors' backups.
namespace millrace::mapreduce {

// Returns the `entries` of a directory that are data. They must be in byte order. Refuses a name that is
// ambiguous.
std::vector<std::string> data_entries(const std::string& directory, const std::vector<std::string>& entries);

// Refuses Hadoop's internal directories, such as _temporary, if a wildcard such as job/* has matched them.
void refuse_matched_side_directories(const std::vector<std::string>& operands);

}  // namespace millrace::mapreduce
