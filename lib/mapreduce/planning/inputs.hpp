#pragma once

#include <string>
#include <vector>

#include "mapreduce/job.hpp"

namespace millrace::mapreduce {

// An input that list_inputs() has found, from which the coordinator plans the job. It adds to the InputFile
// what workers do not need: whether the input must be copied to a file first, and its version.
struct ListedInput {
  InputFile input;
  bool is_stream = false;  // It is a pipe or the like, which workers cannot open, so it must be copied.
  std::string version;     // Changes whenever the input's content may have changed.
};

// Expands the operands into files: "-" is stdin, and a directory gives all files below it, in byte order,
// except `output_directory` and side files (see side_files.hpp). A file that is reached through several links
// or directories is listed once.
std::vector<ListedInput> list_inputs(const std::vector<std::string>& operands,
                                     const std::string& output_directory);

// Copies a stream to `path`, and makes `listed` refer to the copy.
void spool(ListedInput& listed, const std::string& path);

// Reads file names that each end in a newline or a NUL. "-" is stdin.
std::vector<std::string> read_input_list(const std::string& path);

}  // namespace millrace::mapreduce
