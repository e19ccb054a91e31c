#pragma once

#include <string_view>
#include <vector>

#include "mapreduce/job.hpp"

// Rows with an escape character, as MySQL's SELECT INTO OUTFILE, PostgreSQL's COPY and Spark write them.
namespace millrace::mapreduce {

// Takes the row that the whole lines of `text` start with, and returns its size, or 0 if it goes on past
// them. Its `fields` are written to `room`, which is as large as `text`. Throws like sys::CsvParser.
std::size_t parse_escaped_row(std::string_view text, const TextFormat& format, char* room,
                              std::vector<std::string_view>& fields);

// Whether `text` has a backslash that none of those programs would write, as in C:\Users or \d+.
bool has_literal_backslash(std::string_view text);

}  // namespace millrace::mapreduce
