#include "binlog/events/packed.hpp"

#include <algorithm>
#include <cstdlib>

namespace millrace::binlog {
namespace {

using changes::DateTime;

constexpr std::uint32_t kPowers[] = {1,       10,        100,        1000,        10'000,
                                     100'000, 1'000'000, 10'000'000, 100'000'000, 1'000'000'000};
constexpr unsigned kMicrosecondBits = 24;

// Extracts packed fields from a number, starting at its low end.
class BitFields {
 public:
  explicit BitFields(std::uint64_t value) : value_(value) {}
  unsigned take(std::uint64_t radix) {
    return static_cast<unsigned>(std::exchange(value_, value_ / radix) % radix);
  }
  unsigned rest() const { return static_cast<unsigned>(value_); }

 private:
  std::uint64_t value_;
};

// A fraction takes a byte for every two digits.
std::size_t fraction_size(unsigned scale) { return (scale + 1) / 2; }
unsigned fraction_unit(unsigned scale) { return kPowers[6 - 2 * fraction_size(scale)]; }

DateTime take_clock(BitFields& fields, unsigned radix, unsigned hour_radix) {
  DateTime moment;
  moment.second = fields.take(radix);
  moment.minute = fields.take(radix);
  moment.hour = fields.take(hour_radix);
  return moment;
}

void take_date(BitFields& fields, unsigned day_radix, unsigned month_radix, DateTime& into) {
  into.day = fields.take(day_radix);
  into.month = fields.take(month_radix);
  into.year = fields.rest();
}

// Zero stands for 0000-00-00 and not for 1970.
DateTime from_unix(std::uint64_t seconds, std::uint64_t microseconds) {
  if (seconds == 0 && microseconds == 0) return {};
  return changes::utc_date_time(static_cast<std::int64_t>(seconds), static_cast<unsigned>(microseconds));
}

}  // namespace

// Digits come in groups of nine, with a shorter group at either end. The first bit is set for a value that
// is not negative, and a negative one has all its bits inverted.
void read_decimal(ByteReader& in, unsigned precision, unsigned scale, std::string& out) {
  constexpr std::size_t kGroupSizes[] = {0, 1, 1, 2, 2, 3, 3, 4, 4, 4};
  constexpr unsigned kMostDigits = 81;
  if (precision == 0 || precision > kMostDigits || scale > precision || in.empty()) {
    fail_damaged("a DECIMAL is impossible");
  }
  const bool is_negative = (in.rest()[0] & 0x80) == 0;
  const unsigned whole = precision - scale;
  char digits[kMostDigits];
  for (unsigned done = 0; done < precision;) {
    const unsigned count = done == 0 && whole % 9 != 0 ? whole % 9 : std::min(precision - done, 9U);
    const std::uint64_t limit = std::uint64_t{1} << 8 * kGroupSizes[count];
    std::uint64_t group =
        in.big(kGroupSizes[count]) ^ (done == 0 ? limit / 2 : 0) ^ (is_negative ? limit - 1 : 0);
    if (group >= kPowers[count]) fail_damaged("a DECIMAL is impossible");
    for (unsigned i = count; i-- > 0; group /= 10) digits[done + i] = static_cast<char>('0' + group % 10);
    done += count;
  }
  const std::string_view all(digits, precision);
  const std::size_t first = all.find_first_not_of('0');
  if (is_negative && first != std::string_view::npos) out += '-';
  out += first < whole ? all.substr(first, whole - first) : "0";
  if (scale > 0) (out += '.') += all.substr(whole);
}

DateTime read_date(ByteReader& in) {
  BitFields fields(in.little(3));
  DateTime moment;
  take_date(fields, 32, 16, moment);
  return moment;
}

// Clock and fraction are one signed number, stored with an offset so that it sorts as bytes.
DateTime read_time(ByteReader& in, unsigned scale) {
  const std::size_t fraction_bits = 8 * fraction_size(scale);
  const auto value =
      static_cast<std::int64_t>(in.big(3 + fraction_size(scale))) - (std::int64_t{0x800000} << fraction_bits);
  BitFields fields(static_cast<std::uint64_t>(std::abs(value)));
  const unsigned fraction = fields.take(std::uint64_t{1} << fraction_bits);
  DateTime moment = take_clock(fields, 64, 1024);
  moment.microsecond = fraction * fraction_unit(scale);
  moment.is_negative = value < 0;
  return moment;
}

DateTime read_datetime(ByteReader& in, unsigned scale) {
  const std::uint64_t whole = in.big(5) & 0x7fffffffff;
  const std::uint64_t microseconds = in.big(fraction_size(scale)) * fraction_unit(scale);
  return unpack_datetime(static_cast<std::int64_t>(whole << kMicrosecondBits | microseconds));
}

DateTime read_timestamp(ByteReader& in, unsigned scale) {
  const std::uint64_t seconds = in.big(4);
  return from_unix(seconds, in.big(fraction_size(scale)) * fraction_unit(scale));
}

DateTime read_old_time(ByteReader& in, unsigned scale) {
  constexpr std::size_t kSizes[] = {3, 4, 4, 5, 5, 5, 6};
  constexpr std::int64_t kZeroSeconds = 839 * 3600;
  const std::int64_t value =
      scale == 0 ? in.little_signed(3)
                 : static_cast<std::int64_t>(in.big(kSizes[scale])) - kZeroSeconds * kPowers[scale];
  BitFields fields(static_cast<std::uint64_t>(std::abs(value)));
  const unsigned fraction = fields.take(kPowers[scale]);
  DateTime moment = take_clock(fields, scale == 0 ? 100 : 60, 1000);
  moment.microsecond = fraction * kPowers[6 - scale];
  moment.is_negative = value < 0;
  return moment;
}

DateTime read_old_datetime(ByteReader& in, unsigned scale) {
  constexpr std::size_t kSizes[] = {8, 6, 6, 7, 7, 7, 8};
  const bool is_decimal = scale == 0;
  BitFields fields(is_decimal ? in.little(8) : in.big(kSizes[scale]));
  const unsigned fraction = fields.take(kPowers[scale]);
  DateTime moment = is_decimal ? take_clock(fields, 100, 100) : take_clock(fields, 60, 24);
  take_date(fields, is_decimal ? 100 : 32, is_decimal ? 100 : 13, moment);
  moment.microsecond = fraction * kPowers[6 - scale];
  return moment;
}

DateTime read_old_timestamp(ByteReader& in, unsigned scale) {
  if (scale == 0) return from_unix(in.little(4), 0);
  const std::uint64_t seconds = in.big(4);
  return from_unix(seconds, in.big(fraction_size(scale)) * kPowers[6 - scale]);
}

DateTime unpack_time(std::int64_t packed) {
  const auto bits = static_cast<std::uint64_t>(packed);
  BitFields fields(packed < 0 ? -bits : bits);
  const unsigned microsecond = fields.take(1U << kMicrosecondBits);
  DateTime moment = take_clock(fields, 64, 1024);
  moment.microsecond = microsecond;
  moment.is_negative = packed < 0;
  return moment;
}

DateTime unpack_datetime(std::int64_t packed) {
  BitFields fields(static_cast<std::uint64_t>(packed));
  const unsigned microsecond = fields.take(1U << kMicrosecondBits);
  DateTime moment = take_clock(fields, 64, 32);
  take_date(fields, 32, 13, moment);
  moment.microsecond = microsecond;
  return moment;
}

}  // namespace millrace::binlog
