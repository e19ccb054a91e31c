#pragma once

#include <array>
#include <cstdint>
#include <string_view>

// The loops that examine every byte of the input, each in a portable version and a SIMD version.
namespace millrace::mapreduce {

// Text is scanned in pieces of at most this size, so that the results stay in the L1 cache.
inline constexpr std::size_t kScanSize = 8 << 10;

// One bit for each byte of a piece, and one word more.
using ByteMask = std::array<std::uint64_t, kScanSize / 64 + 1>;

// Offsets within a piece, with spare room because the SIMD versions write past the last one.
using Offsets = std::array<std::uint32_t, kScanSize + 64>;

// Finds separators, newlines and letters in input quickly, for the line, row and word readers. It is a table
// of functions, so that the portable or the SIMD versions can be chosen at run time. The input must be
// padded.
struct ByteScanner {
  // Stores the offset of every byte that equals a, b or c, and returns their number.
  std::size_t (*find_bytes)(std::string_view piece, char a, char b, char c, Offsets& found);

  // The offset of the first such byte, or the size of the text, which may have any length. Best for rare
  // bytes.
  std::size_t (*find_first)(std::string_view text, char a, char b, char c);

  // Sets the bits of ASCII letters in `letters`, and of non-ASCII bytes in `wide`. Returns whether there are
  // any of the latter.
  bool (*mark_letters)(std::string_view piece, ByteMask& letters, ByteMask& wide);

  // Stores the start and the end of each run of set bits, and returns the number of offsets stored.
  std::size_t (*find_edges)(const ByteMask& marks, std::size_t size, Offsets& found);

  // Takes text of any size.
  std::size_t (*count_newlines)(std::string_view text);
};

const ByteScanner& portable_scanner();

// The fastest version that this processor can run.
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
