#include "sink/targets/relational/moments.hpp"

#include <sys/stat.h>

#include <chrono>
#include <cstdlib>
#include <ctime>

#include "sink/target.hpp"
#include "sys/text/text.hpp"

namespace millrace::sink::rel {
namespace {

using changes::Type;

// Of a last digit, by scale.
constexpr unsigned kMicroseconds[] = {1000000, 100000, 10000, 1000, 100, 10, 1};
constexpr std::int64_t kDay = 86400;

// Takes fields off the front of a text.
struct Scanner {
  std::string_view rest;

  bool take(std::string_view literal) {
    if (!rest.starts_with(literal)) return false;
    rest.remove_prefix(literal.size());
    return true;
  }

  bool take(unsigned& number, std::size_t fewest, std::size_t most) {
    const std::size_t size = std::min(rest.find_first_not_of("0123456789"), rest.size());
    if (size < fewest || size > most) return false;
    number = *sys::to_number<unsigned>(rest.substr(0, size));
    rest.remove_prefix(size);
    return true;
  }

  bool take_date(Moment& at) {
    return take(at.year, 4, 4) && take("-") && take(at.month, 1, 2) && take("-") && take(at.day, 1, 2) &&
           at.month <= 12 && at.day <= 31;
  }

  bool take_clock(Moment& at, unsigned last_hour) {
    if (!take(at.hour, 1, 3) || !take(":") || !take(at.minute, 1, 2)) return false;
    if (take(":") && !take(at.second, 1, 2)) return false;
    if (take(".")) {
      const std::size_t before = rest.size();
      if (!take(at.microsecond, 1, 6)) return false;
      at.microsecond *= kMicroseconds[before - rest.size()];
    }
    return at.hour <= last_hour && at.minute < 60 && at.second < 60;
  }
};

std::chrono::year_month_day day_of(const Moment& at) {
  return {std::chrono::year(static_cast<int>(at.year)), std::chrono::month(at.month),
          std::chrono::day(at.day)};
}

bool is_zero(const Moment& at) { return at.year == 0 && at.month == 0 && at.day == 0; }

std::int64_t clock_seconds(const Moment& at) { return (at.hour * 60 + at.minute) * 60 + at.second; }

std::int64_t seconds_of(const Moment& at) {
  if (!day_of(at).ok()) throw Rejected("it is no day of the calendar");
  return std::chrono::sys_days(day_of(at)).time_since_epoch().count() * kDay + clock_seconds(at);
}

std::optional<std::int64_t> fixed_offset(std::string_view zone) {
  if (zone == "UTC") return 0;
  Scanner in{zone};
  Moment clock;
  const bool is_west = in.take("-");
  if ((!is_west && !in.take("+")) || !in.take_clock(clock, 14) || !in.rest.empty()) return std::nullopt;
  return is_west ? -clock_seconds(clock) : clock_seconds(clock);
}

// Nothing else in row-sink depends on TZ, and the C library has no other way into the database.
std::int64_t offset_at(std::int64_t seconds, const std::string& zone) {
  if (const auto offset = fixed_offset(zone)) return *offset;
  if (const char* current = std::getenv("TZ"); current == nullptr || current != ":" + zone) {
    if (!is_zone(zone)) {
      throw Rejected(zone.empty() || zone == "SYSTEM"
                         ? "that depends on the time zone of the source's machine; name it with --source-zone"
                         : "this machine does not know the time zone " + zone + "; install tzdata");
    }
    ::setenv("TZ", (":" + zone).c_str(), 1);
    ::tzset();
  }
  std::tm parts{};
  ::localtime_r(&seconds, &parts);
  return parts.tm_gmtoff;
}

}  // namespace

std::optional<Moment> parse_moment(std::string_view text, Type type) {
  Scanner in{text};
  Moment at;
  if (type == Type::time) {
    at.is_negative = in.take("-");
    if (!in.take_clock(at, 838)) return std::nullopt;
  } else if (!in.take("-infinity")) {
    if (!in.take_date(at) || ((in.take(" ") || in.take("T")) && !in.take_clock(at, 23))) return std::nullopt;
    if (type == Type::timestamp && !in.take("Z")) in.take("+00");
  }
  return in.rest.empty() ? std::optional(at) : std::nullopt;
}

std::string format_moment(const Moment& at, Type type, unsigned scale) {
  const std::string date = fmt::format("{:04}-{:02}-{:02}", at.year, at.month, at.day);
  if (type == Type::date) return date;
  std::string clock = fmt::format("{:02}:{:02}:{:02}", at.hour, at.minute, at.second);
  if (scale > 0) clock += fmt::format(".{:06}", at.microsecond).substr(0, scale + 1);
  if (type == Type::datetime) return date + ' ' + clock;
  if (type == Type::timestamp) return date + 'T' + clock + 'Z';
  return at.is_negative && clock.find_first_of("123456789") != std::string::npos ? '-' + clock : clock;
}

bool is_real_date(std::string_view text) {
  Moment at;
  return Scanner{text}.take_date(at) && at.year > 0 && day_of(at).ok();
}

Moment round_moment(Moment at, Type type, unsigned scale) {
  at.microsecond += kMicroseconds[std::min(scale, 6U)] / 2;
  if (at.microsecond < kMicroseconds[0]) return at;
  if (type != Type::time) {
    at = changes::utc_moment(seconds_of(at) + 1, 0);
    if (at.year > 9999) throw Rejected("it rounds up to a year past 9999");
    return at;
  }
  const auto seconds = static_cast<unsigned>(clock_seconds(at) + 1);
  return {0, 0, 0, seconds / 3600, seconds / 60 % 60, seconds % 60, 0, at.is_negative};
}

bool is_zone(const std::string& zone) {
  struct stat file{};
  return fixed_offset(zone) ||
         (zone.find('.') == std::string::npos &&
          ::stat(("/usr/share/zoneinfo/" + zone).c_str(), &file) == 0 && S_ISREG(file.st_mode));
}

Moment to_local(const Moment& utc, const std::string& zone) {
  if (is_zero(utc)) return utc;
  const std::int64_t seconds = seconds_of(utc);
  return changes::utc_moment(seconds + offset_at(seconds, zone), utc.microsecond);
}

Moment to_utc(const Moment& local, const std::string& zone) {
  if (is_zero(local)) return local;
  const std::int64_t shown = seconds_of(local);
  const std::int64_t earlier = offset_at(shown - kDay, zone);
  const std::int64_t later = offset_at(shown + kDay, zone);
  const auto holds = [&](std::int64_t offset) { return offset_at(shown - offset, zone) == offset; };
  if (earlier != later && holds(earlier) == holds(later)) {
    throw Rejected("the clocks of " + zone + " skip or repeat that time");
  }
  const std::int64_t seconds = shown - (holds(earlier) ? earlier : later);
  if (seconds < 1 || seconds > INT32_MAX) throw Rejected("it is outside the range of a TIMESTAMP");
  return changes::utc_moment(seconds, local.microsecond);
}

}  // namespace millrace::sink::rel
