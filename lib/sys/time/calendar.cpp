#include "sys/time/calendar.hpp"

#include <algorithm>
#include <chrono>

#include "sys/error.hpp"

namespace millrace::sys {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

// Parses the fields of a date or time. Each take function removes its part from the front of the text, and
// returns false if that part is not there. A library would reject MySQL's zero dates and long times.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text) {}

  bool at_end() const { return rest_.empty(); }

  bool take(char expected) {
    if (!rest_.starts_with(expected)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  bool take_date(DateTime& at) {
    return take_number(at.year, 4, 4) && take('-') && take_number(at.month, 1, 2) && take('-') &&
           take_number(at.day, 1, 2) && at.month <= 12 && at.day <= 31;
  }

  bool take_clock(DateTime& at, unsigned last_hour) {
    return take_number(at.hour, 1, 3) && take(':') && take_number(at.minute, 1, 2) &&
           (!take(':') || take_number(at.second, 1, 2)) && at.hour <= last_hour && at.minute < 60 &&
           at.second < 60;
  }

  // The fraction is optional. It may have no more digits than MySQL stores.
  bool take_microseconds(DateTime& at) {
    if (!take('.')) return true;
    const std::size_t before = rest_.size();
    if (!take_number(at.microsecond, 1, 6)) return false;
    for (std::size_t digits = before - rest_.size(); digits < 6; ++digits) at.microsecond *= 10;
    return true;
  }

  void skip_fraction() {
    if (!take('.') && !take(',')) return;
    while (!at_end() && is_digit(rest_[0])) rest_.remove_prefix(1);
  }

  // The offset is optional: "Z", "+02", "+0200" or "+02:00", possibly after a space.
  bool take_offset(std::int64_t& seconds_east) {
    take(' ');
    if (at_end() || take('Z') || take('z')) return true;
    const bool is_west = take('-');
    DateTime offset;
    if ((!is_west && !take('+')) || !take_number(offset.hour, 2, 2)) return false;
    if ((take(':') || !at_end()) && !take_number(offset.minute, 2, 2)) return false;
    seconds_east = is_west ? -offset.clock_seconds() : offset.clock_seconds();
    return offset.hour < 24 && offset.minute < 60;
  }

 private:
  bool take_number(unsigned& number, std::size_t fewest_digits, std::size_t most_digits) {
    std::size_t size = 0;
    for (number = 0; size < std::min(most_digits, rest_.size()) && is_digit(rest_[size]); ++size)
      number = number * 10 + static_cast<unsigned>(rest_[size] - '0');
    rest_.remove_prefix(size);
    return size >= fewest_digits;
  }

  std::string_view rest_;
};

}  // namespace

std::optional<std::int64_t> DateTime::epoch_days() const {
  namespace chrono = std::chrono;
  const auto date = chrono::year(static_cast<int>(year)) / chrono::month(month) / chrono::day(day);
  if (!date.ok()) return std::nullopt;
  return chrono::sys_days(date).time_since_epoch().count();
}

std::optional<DateTime> parse_mysql_date(std::string_view text) {
  DateTime at;
  return Scanner(text).take_date(at) ? std::optional(at) : std::nullopt;
}

std::optional<DateTime> parse_mysql_datetime(std::string_view text) {
  Scanner in(text);
  DateTime at;
  if (!in.take_date(at)) return std::nullopt;
  if ((in.take(' ') || in.take('T')) && !(in.take_clock(at, 23) && in.take_microseconds(at)))
    return std::nullopt;
  return in.at_end() ? std::optional(at) : std::nullopt;
}

std::optional<DateTime> parse_mysql_time(std::string_view text) {
  Scanner in(text);
  DateTime at{.is_negative = in.take('-')};
  return in.take_clock(at, 838) && in.take_microseconds(at) && in.at_end() ? std::optional(at) : std::nullopt;
}

bool resembles_time(std::string_view text) {
  constexpr std::string_view kShape = "0000-00-00";
  return std::ranges::equal(text.substr(0, kShape.size()), kShape,
                            [](char c, char shape) { return shape == '-' ? c == '-' : is_digit(c); });
}

std::int64_t parse_time(std::string_view text) {
  Scanner in(text);
  DateTime at;
  std::int64_t seconds_east = 0;
  bool is_valid = resembles_time(text) && in.take_date(at);
  if (is_valid && (in.take('T') || in.take('t') || in.take(' '))) {
    is_valid = in.take_clock(at, 23);
    in.skip_fraction();
    is_valid = is_valid && in.take_offset(seconds_east);
  }
  const auto days = at.epoch_days();
  if (!is_valid || !days || !in.at_end()) fail_usage("'{}' is not a time such as 2026-05-04T10:00:00Z", text);
  return *days * 86400 + at.clock_seconds() - seconds_east;
}

}  // namespace millrace::sys
