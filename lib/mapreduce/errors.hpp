#pragma once

#include <cstdint>

#include "sys/error.hpp"

namespace millrace::mapreduce {

// An error in the user's input. A retry would fail in the same way, so it ends the job at once.
class BadInput : public sys::Error {
 public:
  using Error::Error;
};

// A map's output file is missing or fails its checksum, so that map must run again.
class DamagedOutput : public sys::Error {
 public:
  DamagedOutput(std::uint32_t map, const std::string& what) : Error(what), map_(map) {}
  std::uint32_t map() const { return map_; }

 private:
  std::uint32_t map_;
};

template <typename... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> text, Args&&... args) {
  throw BadInput(fmt::format(text, std::forward<Args>(args)...));
}

// Formats a user's text for a message: quoted, shortened, and with control characters escaped.
inline std::string excerpt(std::string_view text, std::size_t limit = 60) {
  std::string shown = "'";
  for (const char byte : text.substr(0, limit)) {
    const auto code = static_cast<unsigned char>(byte);
    shown += code >= ' ' ? std::string(1, byte) : byte == '\t' ? "\\t" : fmt::format("\\x{:02x}", code);
  }
  return shown + (text.size() > limit ? "...'" : "'");
}

}  // namespace millrace::mapreduce
