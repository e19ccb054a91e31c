#include "binlog/mask/defaults.hpp"

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "sys/text/text.hpp"

namespace millrace::binlog::mask {
namespace {

// Whether `text` is `pattern` with any digit for each 0.
bool has_form(std::string_view text, std::string_view pattern) {
  return std::ranges::equal(text, pattern,
                            [](char c, char p) { return p == '0' ? c >= '0' && c <= '9' : c == p; });
}

std::optional<std::string> with_scale(std::string_view number, std::size_t scale) {
  const std::string_view whole = number.substr(0, number.find('.'));
  std::string fraction(number.substr(std::min(whole.size() + 1, number.size())));
  const auto value = sys::to_number<std::int64_t>(whole);
  const bool is_plain = value && std::to_string(*value) == whole && fraction.size() <= scale &&
                        has_form(fraction, std::string(fraction.size(), '0'));
  if (!is_plain) return std::nullopt;
  fraction.resize(scale, '0');
  return std::string(whole) + (scale > 0 ? "." : "") + fraction;
}

}  // namespace

std::optional<std::string> text_of_default(const ddl::Column& column) {
  using enum ddl::Default::Kind;
  const auto [kind, value] = column.filler();
  const std::string& type = column.type;
  const bool is_bytes = type == "varbinary" || type.ends_with("blob");
  if (kind == bytes && is_bytes) return value;
  if (kind != text && kind != number) return std::nullopt;
  if (type == "decimal" || column.is_integer()) return with_scale(value, column.scale);
  if (kind == number) return column.is_text() ? with_scale(value, 0) : std::nullopt;
  if (type == "char") return value.substr(0, value.find_last_not_of(' ') + 1);
  const bool is_as_typed =
      column.is_text() || (is_bytes && ddl::is_ascii(value)) ||
      (column.has_labels() && std::ranges::count(column.labels, value) == 1) ||
      (type == "set" && value.empty()) || (type == "date" && has_form(value, "0000-00-00")) ||
      (type == "datetime" && column.scale == 0 && has_form(value, "0000-00-00 00:00:00"));
  return is_as_typed ? std::optional(value) : std::nullopt;
}

}  // namespace millrace::binlog::mask
