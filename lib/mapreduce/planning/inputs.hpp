#pragma once

#include <string>
#include <vector>

#include "mapreduce/job.hpp"

namespace millrace::mapreduce {

struct ListedInput {
  InputFile input;
  bool is_stream = false;  // It can be read only once, or only by us, so it needs copying.
  std::string version;     // Changes whenever its content may have.
};

// The files that the operands stand for: "-" is stdin, and a directory gives all below it in byte order.
// `output_directory` and side files (see side_files.hpp) are left out there. A file that links or directories
// lead to several times is listed once.
std::vector<ListedInput> list_inputs(const std::vector<std::string>& operands,
                                     const std::string& output_directory);

// Copies a stream to `path`, which then stands in for it.
void spool(ListedInput& listed, const std::string& path);

// The names in a file that has one on each line, or a NUL after each. "-" is stdin.
std::vector<std::string> read_input_list(const std::string& path);

}  // namespace millrace::mapreduce
