#include "changes/column_pattern.hpp"

#include <utf8proc.h>

#include <algorithm>

#include "sys/error.hpp"
#include "sys/text.hpp"

namespace millrace::changes {
namespace {

std::string lower_case(std::string_view text) {
  std::string lower;
  while (!text.empty()) {
    utf8proc_int32_t point = 0;
    const auto size = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                       static_cast<utf8proc_ssize_t>(text.size()), &point);
    if (size < 0) sys::fail_usage("the name of a column must be UTF-8");
    utf8proc_uint8_t bytes[4];
    lower.append(bytes, bytes + utf8proc_encode_char(utf8proc_tolower(point), bytes));
    text.remove_prefix(static_cast<std::size_t>(size));
  }
  return lower;
}

// Cuts at each separator that no backslash makes plain.
std::vector<std::string> split_plainly(std::string_view text, char separator) {
  std::vector<std::string> parts(1);
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == separator) {
      parts.emplace_back();
      continue;
    }
    if (text[i] == '\\' && i + 1 < text.size()) parts.back() += text[i++];
    parts.back() += text[i];
  }
  return parts;
}

}  // namespace

ColumnPattern::ColumnPattern(std::string text) : text_(std::move(text)) {
  const std::vector<std::string> parts = split_plainly(text_, '.');
  columns_ = split_plainly(lower_case(parts.back()), '|');
  if (parts.size() != 3 || parts[0].empty() || parts[1].empty() || std::ranges::count(columns_, "") > 0) {
    sys::fail_usage("'{}' is not of the form DB.TABLE.COLUMN, such as 'shop.customers.email'", text_);
  }
  tables_ = Filter({parts[0] + "." + parts[1]}, {});
}

bool ColumnPattern::matches_column(std::string_view column) const {
  const std::string name = lower_case(column);
  return std::ranges::any_of(columns_, [&](const std::string& glob) { return Filter::matches(glob, name); });
}

}  // namespace millrace::changes
