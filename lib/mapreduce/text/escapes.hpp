#pragma once

#include <string_view>
#include <vector>

#include "mapreduce/job.hpp"

// Parses rows that use an escape character, as MySQL's SELECT INTO OUTFILE, PostgreSQL's COPY and Spark write
// them.
namespace millrace::mapreduce {

// Parses the first row of `text`, which holds whole lines. Returns the row's size, or 0 if it continues past
// `text`. The unescaped fields are written to `room`, which must be as large as `text`. Throws as
// sys::CsvParser does.
std::size_t parse_escaped_row(std::string_view text, const TextFormat& format, char* room,
                              std::vector<std::string_view>& fields);

// Whether `text` has a backslash that none of those programs would write, as in C:\Users or \d+.
bool has_literal_backslash(std::string_view text);

}  // namespace millrace::mapreduce
