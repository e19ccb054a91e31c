#pragma once

#include <span>
#include <string>
#include <string_view>

// Takes out of text what programs leave in it that is not data.
namespace millrace::mapreduce {

// This many NULs in a row are a hole: the part of a log that was truncated under its writer, or lost in a
// crash. At the start of a file, the hole of one short line is enough.
inline constexpr std::size_t kSmallestHole = 16;
inline constexpr std::size_t kSmallestLeadingHole = 2;

struct CleanedText {
  std::size_t size = 0;      // Of the clean text. After a fault, of the part before it.
  std::string_view fault{};  // Its cause and remedy, if the bytes are not text.
};

// Refuses the file `name` if its first bytes show that it is not UTF-8 text.
void require_text(std::string_view start, const std::string& name);

// Drops, in place, the CRs that end a line and the byte order marks and holes that start one. `lines` are
// whole, and followed by kSlack.
CleanedText clean_lines(std::span<char> lines, bool start_file);

// Whether what follows a file's last newline is no line: a hole, the byte order mark of an empty file, or
// the Ctrl-Z with which DOS programs end a file.
bool is_filler(std::string_view rest);

// Turns each CRLF of `text` into LF, in place, and returns the new size.
std::size_t drop_carriage_returns(std::span<char> text);

}  // namespace millrace::mapreduce
