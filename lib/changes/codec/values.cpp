#include "changes/codec/values.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstring>

#include "sys/error.hpp"
#include "sys/text/encoding.hpp"
#include "sys/text/text.hpp"

namespace millrace::changes {
namespace {

constexpr std::int64_t kLargestExact = std::int64_t{1} << 53;

template <typename Number>
void append_quoted_number(std::string& out, Number number) {
  out += '"';
  sys::append_number(out, number);
  out += '"';
}

template <typename Number>
void append_floating(std::string& out, Number number) {
  if (!std::isfinite(number)) sys::fail("a floating-point value is infinite or not a number");
  sys::append_number(out, number);
}

void append_ordinal(std::string& out, std::uint64_t number) {
  append_unsigned(out.append(R"({"tag":"ordinal","number":)"), number);
  out += '}';
}

// Whether `text` is ASCII that needs no escapes in JSON. The compiler vectorises the loop over 16 bytes.
bool is_plain_ascii(std::string_view text) {
  using Lanes = signed char __attribute__((vector_size(16)));
  if (text.size() < sizeof(Lanes)) {
    return std::ranges::none_of(text, [](signed char c) { return c < ' ' || c == '"' || c == '\\'; });
  }
  Lanes special = {};
  const auto look_at = [&](std::size_t at) {
    Lanes block;
    std::memcpy(&block, text.data() + at, sizeof block);
    special |= (block < ' ') | (block == '"') | (block == '\\');
  };
  for (std::size_t at = 0; at + sizeof(Lanes) < text.size(); at += sizeof(Lanes)) look_at(at);
  look_at(text.size() - sizeof(Lanes));
  std::uint64_t halves[2];
  std::memcpy(halves, &special, sizeof halves);
  return (halves[0] | halves[1]) == 0;
}

// A DateTimeText builds a quoted date or time on the stack.
class DateTimeText {
 public:
  DateTimeText& put(char c) {
    text_[size_++] = c;
    return *this;
  }

  DateTimeText& date(const DateTime& m) {
    return digits(m.year, 4).put('-').digits(m.month, 2).put('-').digits(m.day, 2);
  }

  DateTimeText& clock(const DateTime& m, unsigned scale) {
    digits(m.hour, m.hour > 99 ? 3 : 2).put(':').digits(m.minute, 2).put(':').digits(m.second, 2);
    if (scale > 0) put('.').digits(m.microsecond, 6).size_ -= 6 - std::min(scale, 6U);
    return *this;
  }

  void append_to(std::string& out) { out.append(text_, put('"').size_); }

 private:
  DateTimeText& digits(unsigned number, unsigned count) {
    for (unsigned i = count; i-- > 0; number /= 10) text_[size_ + i] = static_cast<char>('0' + number % 10);
    size_ += count;
    return *this;
  }

  char text_[32] = {'"'};
  std::size_t size_ = 1;
};

}  // namespace

void append_signed(std::string& out, std::int64_t number) {
  if (number < -kLargestExact || number > kLargestExact) return append_quoted_number(out, number);
  sys::append_number(out, number);
}

void append_unsigned(std::string& out, std::uint64_t number) {
  if (number > std::uint64_t{kLargestExact}) return append_quoted_number(out, number);
  sys::append_number(out, number);
}

void append_float(std::string& out, float number) {
  // JSON readers hold numbers as doubles. For a few floats, rounding the digits to a double and then to a
  // float gives the neighbouring float, so those are written with more digits.
  const std::size_t start = out.size();
  append_floating(out, number);
  const double as_read = sys::to_number<double>(std::string_view(out).substr(start)).value_or(0);
  if (static_cast<float>(as_read) == number) return;
  out.resize(start);
  append_double(out, number);
}

void append_double(std::string& out, double number) {
  // Without an exponent, a long run of digits would read as an integer that fits no type.
  if (!std::isfinite(number) || std::abs(number) <= kLargestExact) return append_floating(out, number);
  char digits[32];
  out.append(digits, std::to_chars(digits, std::end(digits), number, std::chars_format::scientific).ptr);
}

std::optional<double> parse_floating(std::string_view digits, Type type) {
  if (type == Type::float_) return sys::to_number<float>(digits);
  return sys::to_number<double>(digits);
}

void append_plain(std::string& out, std::string_view text) {
  out += '"';
  out += text;
  out += '"';
}

std::optional<std::string_view> utf8_text(std::string_view bytes, const Charset& charset) {
  if (charset.is_utf8() ? sys::is_utf8(bytes) : charset.extends_ascii() && is_plain_ascii(bytes))
    return bytes;
  thread_local std::string converted;
  converted.clear();
  if (!charset.to_utf8(bytes, converted)) return std::nullopt;
  return converted;
}

void append_text(std::string& out, std::string_view bytes, const Charset& charset) {
  if (charset.extends_ascii() && is_plain_ascii(bytes)) return append_plain(out, bytes);
  if (const auto text = utf8_text(bytes, charset)) return sys::append_json_string(out, *text);
  append_bytes(out.append(R"({"tag":"bytes","base64":)"), bytes);
  out += '}';
}

void append_bytes(std::string& out, std::string_view bytes) {
  out += '"';
  sys::append_base64(out, bytes);
  out += '"';
}

std::optional<std::string_view> enum_text(std::span<const std::string> labels, std::uint64_t index) {
  if (index == 0 || index > labels.size() || std::ranges::count(labels, labels[index - 1]) > 1)
    return std::nullopt;
  return labels[index - 1];
}

std::optional<std::string_view> set_text(std::span<const std::string> labels, std::uint64_t bits) {
  if (labels.size() < 64 && bits >> labels.size() != 0) return std::nullopt;
  thread_local std::string joined;
  joined.clear();
  for (std::size_t i = 0; i < std::min<std::size_t>(labels.size(), 64); ++i) {
    if ((bits >> i & 1) == 0) continue;
    if (labels[i].empty() || std::ranges::count(labels, labels[i]) > 1) return std::nullopt;
    joined.append(joined.empty() ? "" : ",").append(labels[i]);
  }
  return joined;
}

void append_enum(std::string& out, std::span<const std::string> labels, std::uint64_t index) {
  const auto text = enum_text(labels, index);
  text ? sys::append_json_string(out, *text) : append_ordinal(out, index);
}

void append_set(std::string& out, std::span<const std::string> labels, std::uint64_t bits) {
  const auto text = set_text(labels, bits);
  text ? sys::append_json_string(out, *text) : append_ordinal(out, bits);
}

void append_json(std::string& out, std::string_view text, std::span<const JsonType> types) {
  if (types.empty()) return sys::append_json_string(out, text);
  sys::append_json_string(out.append(R"({"tag":"json","text":)"), text);
  out += R"(,"types":[)";
  for (const JsonType& inner : types) {
    sys::append_json_string(out.append(R"({"path":)"), inner.path);
    append_plain(out.append(R"(,"type":)"), inner.type);
    out += "},";
  }
  out.back() = ']';
  out += '}';
}

DateTime utc_date_time(std::int64_t unix_seconds, unsigned microsecond) {
  namespace chrono = std::chrono;
  const chrono::sys_seconds time{chrono::seconds(unix_seconds)};
  const auto midnight = chrono::floor<chrono::days>(time);
  const chrono::year_month_day date(midnight);
  const auto second = static_cast<unsigned>((time - midnight).count());
  return {.year = static_cast<unsigned>(static_cast<int>(date.year())),
          .month = static_cast<unsigned>(date.month()),
          .day = static_cast<unsigned>(date.day()),
          .hour = second / 3600,
          .minute = second / 60 % 60,
          .second = second % 60,
          .microsecond = microsecond};
}

void append_date(std::string& out, const DateTime& at) { DateTimeText().date(at).append_to(out); }

void append_time(std::string& out, const DateTime& at, unsigned scale) {
  DateTimeText text;
  if (at.is_negative) text.put('-');
  text.clock(at, scale).append_to(out);
}

void append_datetime(std::string& out, const DateTime& at, unsigned scale) {
  DateTimeText().date(at).put(' ').clock(at, scale).append_to(out);
}

void append_timestamp(std::string& out, const DateTime& utc, unsigned scale) {
  DateTimeText().date(utc).put('T').clock(utc, scale).put('Z').append_to(out);
}

}  // namespace millrace::changes
