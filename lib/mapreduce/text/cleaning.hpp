#pragma once

#include <span>
#include <string>
#include <string_view>

// Removes bytes that are not data from text: byte order marks, the CR of CRLF, and runs of NULs.
namespace millrace::mapreduce {

// This many NULs in a row are a hole, which a log gets when it is truncated while its writer has it open, or
// in a crash. At the start of a file, a shorter run is enough.
inline constexpr std::size_t kSmallestHole = 16;
inline constexpr std::size_t kSmallestLeadingHole = 2;

// The result of clean_lines(), which removes bytes that are not data from a buffer of input lines. It says
// how many bytes remain, and why cleaning stopped early if it did.
struct CleanedText {
  std::size_t size = 0;      // The size of the clean text, up to the fault if there is one.
  std::string_view fault{};  // If the bytes are not text: the cause and the remedy.
};

// Refuses the file `name` if its first bytes show that it is not UTF-8 text.
void require_text(std::string_view start, const std::string& name);

// Removes, in place, CRs at the end of a line, and byte order marks and holes at the start of one. `lines`
// must be whole lines, and padded.
CleanedText clean_lines(std::span<char> lines, bool start_file);

// Whether the bytes after a file's last newline can be ignored: a hole, the byte order mark of an empty file,
// or the Ctrl-Z with which DOS programs end a file.
bool is_filler(std::string_view rest);

// Turns each CRLF of `text` into LF, in place, and returns the new size.
std::size_t drop_carriage_returns(std::span<char> text);

}  // namespace millrace::mapreduce
