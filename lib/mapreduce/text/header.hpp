#pragma once

#include <string>
#include <vector>

#include "mapreduce/job.hpp"
#include "mapreduce/text/line_reader.hpp"

namespace millrace::mapreduce {

// What comes before a file's data: the lines of --skip, Excel's sep= line and, under --header, the first row
// that is not blank.
struct FileHeader {
  std::uint64_t lines = 0;         // Of all that.
  std::string text;                // The row, with its newline. Empty if there is none.
  std::vector<std::string> names;  // Without the spaces around them.
  bool padded = false;             // There were such spaces, so those around keys are no data either.
};

// Takes it from `lines`, which are at the start of their file.
FileHeader read_header(LineReader& lines, const TextFormat& format);
FileHeader read_header(const InputFile& input, const TextFormat& format);

// Whether `line`, with its newline, is the one by which Excel learns the separator. Refuses it if it names
// another than `format` does.
bool is_separator_line(std::string_view line, const TextFormat& format, const std::string& name);

// The index of the column that a user gave by number or name. Where those clash, #2 is a number and "2" a
// name.
std::size_t find_column(const std::string& column, const FileHeader& header, const InputFile& input,
                        const TextFormat& format);

// Whether `cell` has only digits, signs and points, and so is more likely data than a name.
bool is_numeral(std::string_view cell);

// Refuses a header which shows that the file has another separator, or quotes that `format` lacks.
void require_right_format(const FileHeader& header, const InputFile& input, const TextFormat& format);

// For a message: the options that read the same columns in quotes.
std::string options_for_quotes(const TextFormat& format);

}  // namespace millrace::mapreduce
