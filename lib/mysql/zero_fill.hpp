#pragma once

#include <string_view>

namespace millrace::mysql {

// Removes the leading zeros that the server prints for ZEROFILL and YEAR columns.
inline std::string_view without_zero_fill(std::string_view digits) {
  while (digits.size() > 1 && digits[0] == '0' && digits[1] != '.') digits.remove_prefix(1);
  return digits;
}

}  // namespace millrace::mysql
