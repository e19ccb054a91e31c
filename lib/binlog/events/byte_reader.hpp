#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "sys/error.hpp"

namespace millrace::binlog {

[[noreturn, gnu::cold]] inline void fail_damaged(std::string_view cause) {
  sys::fail("damaged event: {}", cause);
}

// Reads fields from the front of an event's bytes. Reading past the end throws.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  bool empty() const { return rest_.empty(); }
  std::size_t size() const { return rest_.size(); }
  std::string_view rest() const { return rest_; }

  std::string_view take(std::uint64_t count) {
    if (count > rest_.size()) fail_damaged("a field runs past its end");
    const std::string_view taken(rest_.data(), count);
    rest_.remove_prefix(count);
    return taken;
  }

  std::uint8_t byte() { return static_cast<std::uint8_t>(take(1)[0]); }
  std::uint16_t u16() { return static_cast<std::uint16_t>(little(2)); }
  std::uint32_t u32() { return static_cast<std::uint32_t>(little(4)); }

  // These read little-endian and big-endian integers of up to eight bytes.
  std::uint64_t little(std::size_t count) {
    const std::string_view bytes = take(count);
    std::uint64_t value = 0;
#pragma GCC unroll 8
    for (std::size_t i = 0; i < count; ++i)
      value |= std::uint64_t{static_cast<std::uint8_t>(bytes[i])} << 8 * i;
    return value;
  }

  std::int64_t little_signed(std::size_t count) {
    const std::size_t spare = 64 - 8 * count;
    return static_cast<std::int64_t>(little(count) << spare) >> spare;
  }

  std::uint64_t big(std::size_t count) {
    std::uint64_t value = 0;
    for (const char c : take(count)) value = value << 8 | static_cast<std::uint8_t>(c);
    return value;
  }

  // These read the protocol's length-encoded integer, and a string whose length is such an integer.
  std::uint64_t packed() {
    const std::uint8_t first = byte();
    return first < 252 ? first : little(first == 252 ? 2 : first == 253 ? 3 : 8);
  }
  std::string_view packed_string() { return take(packed()); }

  // Reads a string whose length is one byte.
  std::string_view short_string() { return take(byte()); }

  std::string_view bitmap(std::uint64_t bits) { return take(bits / 8 + (bits % 8 != 0)); }

 private:
  std::string_view rest_;
};

inline bool bit_at(std::string_view bitmap, std::size_t index) {
  return (bitmap[index / 8] >> index % 8 & 1) != 0;
}

inline void append_little(std::string& out, std::uint64_t value, std::size_t count) {
  for (; count > 0; --count, value >>= 8) out += static_cast<char>(value);
}

}  // namespace millrace::binlog
