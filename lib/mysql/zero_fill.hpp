#pragma once

#include <string_view>

namespace millrace::mysql {

// A number as the server prints it, less the zeros that ZEROFILL and YEAR put before it.
inline std::string_view without_zero_fill(std::string_view digits) {
  while (digits.size() > 1 && digits[0] == '0' && digits[1] != '.') digits.remove_prefix(1);
  return digits;
}

}  // namespace millrace::mysql
