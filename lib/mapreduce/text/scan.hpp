#pragma once

#include <array>
#include <cstdint>
#include <string_view>

// The loops that look at every byte of the input. Each has a portable form and a vector form.
namespace millrace::mapreduce {

// Text is scanned in pieces of at most this size, so that what is found stays in the nearest cache.
inline constexpr std::size_t kScanSize = 8 << 10;

// One bit for each byte of a piece, and one word more.
using ByteMask = std::array<std::uint64_t, kScanSize / 64 + 1>;

// Offsets within a piece, with room for the vector form to write ahead.
using Offsets = std::array<std::uint32_t, kScanSize + 64>;

// Every text is followed by kSlack.
struct ByteScanner {
  // Finds each byte that is one of three, and returns how many there are.
  std::size_t (*find_bytes)(std::string_view piece, char a, char b, char c, Offsets& found);

  // The offset of the first such byte in text of any size, or its size. For bytes that are rare.
  std::size_t (*find_first)(std::string_view text, char a, char b, char c);

  // Marks the ASCII letters and the bytes past ASCII, and tells whether there is any of the latter.
  bool (*mark_letters)(std::string_view piece, ByteMask& letters, ByteMask& wide);

  // Finds where each stretch of marks starts and ends, and returns twice the number of stretches.
  std::size_t (*find_edges)(const ByteMask& marks, std::size_t size, Offsets& found);

  // Takes text of any size.
  std::size_t (*count_newlines)(std::string_view text);
};

const ByteScanner& portable_scanner();

// The fastest that this processor can run.
const ByteScanner& scanner();

// Calls `take(at)` with the address of each byte of `text` that is one of three.
template <typename Take>
void for_each_byte_of(std::string_view text, char a, char b, char c, Take take) {
  Offsets found;
  const auto find_bytes = scanner().find_bytes;
  for (std::size_t start = 0; start < text.size(); start += kScanSize) {
    const std::size_t count = find_bytes(text.substr(start, kScanSize), a, b, c, found);
    for (std::size_t i = 0; i < count; ++i) take(text.data() + start + found[i]);
  }
}

// Calls `take(line)` for each line, without its newline. Text after the last newline is ignored.
template <typename Take>
void for_each_line(std::string_view text, Take take) {
  const char* start = text.data();
  for_each_byte_of(text, '\n', '\n', '\n', [&](const char* end) {
    take(std::string_view(start, end));
    start = end + 1;
  });
}

}  // namespace millrace::mapreduce
