#include "sys/time/calendar.hpp"

#include <algorithm>
#include <chrono>

#include "sys/error.hpp"
#include "sys/text/text.hpp"

namespace millrace::sys {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

class TimeText {
 public:
  explicit TimeText(std::string_view text) : text_(text), rest_(text) {}

  bool empty() const { return rest_.empty(); }

  // Takes the next character if it is one of these.
  bool accept(std::string_view characters) {
    if (rest_.empty() || characters.find(rest_[0]) == std::string_view::npos) return false;
    rest_.remove_prefix(1);
    return true;
  }

  unsigned number(std::size_t digits, unsigned most) {
    const auto value = to_number<unsigned>(rest_.substr(0, digits));
    require(rest_.size() >= digits && value && *value <= most);
    rest_.remove_prefix(digits);
    return *value;
  }

  void require(bool condition) const {
    if (!condition) fail_usage("'{}' is not a time such as 2026-05-04T10:00:00Z", text_);
  }

 private:
  std::string_view text_;
  std::string_view rest_;
};

std::int64_t read_clock(TimeText& in) {
  std::int64_t seconds = in.number(2, 23) * 3600;
  in.require(in.accept(":"));
  seconds += in.number(2, 59) * 60;
  if (!in.accept(":")) return seconds;
  seconds += in.number(2, 59);
  if (in.accept(".,")) {
    while (in.accept("0123456789")) continue;
  }
  return seconds;
}

std::int64_t read_offset(TimeText& in) {
  in.accept(" ");
  if (in.empty() || in.accept("Zz")) return 0;
  const bool is_west = in.accept("-");
  in.require(is_west || in.accept("+"));
  std::int64_t seconds = in.number(2, 23) * 3600;
  if (in.accept(":") || !in.empty()) seconds += in.number(2, 59) * 60;
  return is_west ? -seconds : seconds;
}

}  // namespace

bool resembles_time(std::string_view text) {
  constexpr std::string_view kShape = "0000-00-00";
  return std::ranges::equal(text.substr(0, kShape.size()), kShape,
                            [](char c, char shape) { return shape == '-' ? c == '-' : is_digit(c); });
}

std::int64_t parse_time(std::string_view text) {
  namespace chrono = std::chrono;
  TimeText in(text);
  in.require(resembles_time(text));
  const chrono::year year(static_cast<int>(in.number(4, 9999)));
  in.accept("-");
  const chrono::month month(in.number(2, 12));
  in.accept("-");
  const chrono::year_month_day date = year / month / chrono::day(in.number(2, 31));
  std::int64_t seconds = chrono::sys_seconds(chrono::sys_days(date)).time_since_epoch().count();
  if (in.accept("Tt ")) {
    seconds += read_clock(in);
    seconds -= read_offset(in);
  }
  in.require(date.ok() && in.empty());
  return seconds;
}

}  // namespace millrace::sys
