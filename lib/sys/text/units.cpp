#include "sys/text/units.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <optional>
#include <span>

#include "sys/error.hpp"
#include "sys/text/text.hpp"

namespace millrace::sys {
namespace {

struct Unit {
  std::string_view suffix;
  double scale;
};

// "ms" must come before "m", since the first match wins.
constexpr Unit kNanoseconds[] = {{"ms", 1e6}, {"s", 1e9}, {"m", 60e9}, {"h", 3600e9}, {"d", 86400e9}};
constexpr Unit kBytes[] = {{"K", 0x1p10}, {"M", 0x1p20}, {"G", 0x1p30}, {"T", 0x1p40}};
constexpr double kLongestDuration = 100 * 365 * 86400e9;
constexpr double kLargestSize = 0x1p53;

// Each take_ function removes what it has parsed from the front of `text`.
std::optional<double> take_number(std::string_view& text) {
  const std::string digits(text.substr(0, text.find_first_not_of("0123456789.")));
  // from_chars would make govern load libm at every start. No program sets a locale, so the point is a dot.
  char* end = nullptr;
  const double number = std::strtod(digits.c_str(), &end);
  if (digits.empty() || *end != '\0') return std::nullopt;
  text.remove_prefix(digits.size());
  return number;
}

std::optional<double> take_unit(std::string_view& text, std::span<const Unit> units) {
  for (const Unit& unit : units) {
    if (!equal_ignoring_case(text.substr(0, unit.suffix.size()), unit.suffix)) continue;
    text.remove_prefix(unit.suffix.size());
    return unit.scale;
  }
  return std::nullopt;
}

std::optional<double> nanoseconds_in(std::string_view text) {
  double total = 0;
  do {
    const auto number = take_number(text);
    const auto scale = text.empty() ? 1e9 : take_unit(text, kNanoseconds);
    if (!number || !scale) return std::nullopt;
    total += *number * *scale;
  } while (!text.empty());
  return total;
}

std::optional<double> bytes_in(std::string_view text) {
  const auto number = take_number(text);
  const auto scale = take_unit(text, kBytes);
  const bool ends_well =
      text.empty() || equal_ignoring_case(text, "B") || (scale && equal_ignoring_case(text, "iB"));
  if (!number || !ends_well || (!scale && *number != std::floor(*number))) return std::nullopt;
  return *number * scale.value_or(1);
}

}  // namespace

Duration parse_duration(std::string_view text) {
  const auto total = nanoseconds_in(text);
  if (!total) fail_usage("'{}' is not a duration such as 500ms, 30s, 5m, 2h or 1d", text);
  if (*total > kLongestDuration) fail_usage("'{}' is longer than the limit of 100 years", text);
  return std::chrono::round<Duration>(std::chrono::duration<double, std::nano>(*total));
}

std::uint64_t parse_size(std::string_view text) {
  const auto bytes = bytes_in(text);
  if (!bytes) fail_usage("'{}' is not a size such as 4096, 100K, 64M or 2G", text);
  if (*bytes > kLargestSize) fail_usage("'{}' is larger than the limit of 8192T", text);
  return static_cast<std::uint64_t>(*bytes);
}

std::uint64_t parse_count(std::string_view text, std::uint64_t least, std::uint64_t most) {
  const auto count = to_number<std::uint64_t>(text);
  if (!count || *count < least || *count > most) {
    fail_usage("'{}' is not a whole number from {} to {}", text, least, most);
  }
  return *count;
}

std::string format_duration(Duration duration) {
  const auto millis = std::chrono::round<std::chrono::milliseconds>(duration).count();
  if (millis < 1000) return fmt::format("{}ms", millis);
  if (millis < 10'000) return fmt::format("{:.2g}s", static_cast<double>(millis) / 1000);
  const auto seconds = std::chrono::round<std::chrono::seconds>(duration).count();
  if (seconds < 60) return fmt::format("{}s", seconds);
  if (seconds < 3600) return fmt::format("{}m{:02}s", seconds / 60, seconds % 60);
  return fmt::format("{}h{:02}m", seconds / 3600, seconds / 60 % 60);
}

std::string format_size(std::uint64_t bytes) {
  const auto exact = static_cast<double>(bytes);
  const Unit* largest = nullptr;
  for (const Unit& unit : kBytes) {
    if (exact >= unit.scale) largest = &unit;
  }
  if (largest == nullptr) return std::to_string(bytes);
  return fmt::format("{}{}", std::rint(exact / largest->scale * 10) / 10, largest->suffix);
}

}  // namespace millrace::sys
