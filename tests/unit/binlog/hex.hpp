#pragma once

#include <string>
#include <string_view>

#include "sys/text/text.hpp"

namespace millrace::binlog {

inline std::string from_hex(std::string_view text) {
  std::string bytes;
  for (const std::string_view word : sys::split(text, ' ')) {
    for (std::size_t i = 0; i < word.size(); i += 2) {
      bytes += static_cast<char>(std::stoi(std::string(word.substr(i, 2)), nullptr, 16));
    }
  }
  return bytes;
}

}  // namespace millrace::binlog
