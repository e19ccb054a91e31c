#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "mapreduce/job.hpp"

namespace millrace::mapreduce {

// The words of shell code that could name a file that it reads: unquoted, with ~ and variables expanded,
// and without the targets of redirections. The words within a word count too, as in sh -c 'awk -f x.awk'.
std::vector<std::string> words_of_command(std::string_view command);

// All that the job's words could name, whether it exists or not: here, on PATH, or where a "cd" has led.
std::vector<std::string> paths_named_by(const Job& job);

}  // namespace millrace::mapreduce
