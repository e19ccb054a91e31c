#include "binlog/events/json_decoder.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "binlog/events/packed.hpp"
#include "sys/text/encoding.hpp"
#include "sys/text/text.hpp"

namespace millrace::binlog {
namespace {

// clang-format off
enum JsonCode : std::uint8_t {
  small_object, large_object, small_array, large_array, literal,
  int16, uint16, int32, uint32, int64, uint64, double_, string, opaque = 15,
};

// The column types that an opaque value may carry.
enum SqlCode : std::uint8_t { timestamp = 7, date = 10, time = 11, datetime = 12, decimal = 246, var_string = 253 };
// clang-format on

constexpr std::size_t kDeepest = 200;  // Twice the server's limit.

// The length is stored with seven bits in each byte, lowest first.
std::string_view read_string(ByteReader& in) {
  std::uint64_t size = 0;
  for (unsigned shift = 0; shift < 35; shift += 7) {
    const std::uint8_t byte = in.byte();
    size |= std::uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return in.take(size);
  }
  fail_damaged("a JSON string's length is impossible");
}

// Prints as MySQL does: the shortest digits, an exponent only beyond 15 places, and never like an integer.
void print_double(std::string& out, double number) {
  if (!std::isfinite(number)) fail_damaged("a JSON number is not finite");
  char buffer[48];
  const std::string_view text(
      buffer, std::to_chars(buffer, std::end(buffer), number, std::chars_format::scientific).ptr);
  const std::string_view mantissa = text.substr(0, text.find('e'));
  const int exponent = *sys::to_number<int>(text.substr(text.find_last_of("e+") + 1));
  const std::size_t point = mantissa.find('.');
  const int decimals = point == std::string_view::npos ? 0 : static_cast<int>(mantissa.size() - point - 1);
  if (exponent < -15 || (exponent >= 15 && decimals <= exponent)) {
    return sys::append_number(out.append(mantissa).append("e"), exponent);
  }
  out.append(buffer, std::to_chars(buffer, std::end(buffer), number, std::chars_format::fixed).ptr);
  if (decimals <= exponent) out += ".0";
}

// Whether a reader would take this DECIMAL for an integer or a double.
bool hides_decimal(std::string_view digits) {
  std::string as_double;
  print_double(as_double, sys::to_number<double>(digits).value_or(0));
  return digits.find('.') == std::string_view::npos || digits == as_double;
}

void print_base64(std::string& out, std::uint8_t sql_type, std::string_view bytes) {
  constexpr std::size_t kBytesInLine = 57;
  sys::append_number(out.append("\"base64:type"), sql_type);
  out += ':';
  for (std::size_t at = 0; at < bytes.size(); at += kBytesInLine) {
    sys::append_base64(out.append(at == 0 ? "" : "\\n"), bytes.substr(at, kBytesInLine));
  }
  out += '"';
}

bool is_plain_key(std::string_view key) {
  const auto is_letter = [](char c) { return c == '_' || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z'); };
  return !key.empty() && is_letter(key[0]) &&
         std::ranges::all_of(key, [&](char c) { return is_letter(c) || (c >= '0' && c <= '9'); });
}

ByteReader from_offset(std::string_view bytes, std::uint64_t offset) {
  ByteReader in(bytes);
  in.take(offset);
  return in;
}

}  // namespace

std::string_view JsonDecoder::decode(std::string_view binary) {
  text_.clear();
  path_.clear();
  types_.clear();
  unclaimed_ = binary.size();
  if (binary.empty()) {
    text_ = "null";  // MySQL stores no bytes in a NOT NULL column that was given no value.
  } else {
    print_value(static_cast<std::uint8_t>(binary[0]), ByteReader(binary.substr(1)));
  }
  if (!sys::is_utf8(text_)) sys::fail("a JSON value holds text that is not UTF-8");
  return text_;
}

void JsonDecoder::append_document(std::string& out, std::string_view binary) {
  decode(binary);
  changes::append_json(out, text_, types_);
}

void JsonDecoder::append_diff(std::string& out, std::string_view binary) {
  constexpr std::string_view kOps[] = {"replace", "insert", "remove"};
  out += R"({"tag":"json-diff","changes":[)";
  for (ByteReader in(binary); !in.empty();) {
    const std::uint8_t op = in.byte();
    const std::string_view path = in.packed_string();
    if (op >= std::size(kOps) || !sys::is_utf8(path)) fail_damaged("a partial JSON update cannot be read");
    changes::append_plain(out.append(R"({"op":)"), kOps[op]);
    sys::append_json_string(out.append(R"(,"path":)"), path);
    if (kOps[op] != "remove") append_document(out.append(R"(,"value":)"), in.packed_string());
    out += in.empty() ? "}" : "},";
  }
  out += "]}";
}

// A server never uses a byte for two values. In a damaged document, entries that share an offset could make
// the output grow exponentially.
std::string_view JsonDecoder::claim(std::string_view bytes) {
  if (bytes.size() > unclaimed_) fail_damaged("the parts of a JSON value overlap");
  unclaimed_ -= bytes.size();
  return bytes;
}

void JsonDecoder::print_value(std::uint8_t type, ByteReader in) {
  constexpr std::string_view kLiterals[] = {"null", "true", "false"};
  // clang-format off
  switch (type) {
    case small_object: return print_container(in.rest(), true, 2);
    case large_object: return print_container(in.rest(), true, 4);
    case small_array: return print_container(in.rest(), false, 2);
    case large_array: return print_container(in.rest(), false, 4);
    case int16: return sys::append_number(text_, in.little_signed(2));
    case int32: return sys::append_number(text_, in.little_signed(4));
    case int64: return sys::append_number(text_, in.little_signed(8));
    case uint16: return sys::append_number(text_, in.little(2));
    case uint32: return sys::append_number(text_, in.little(4));
    case uint64: return sys::append_number(text_, in.little(8));
    case double_: return print_double(text_, std::bit_cast<double>(in.little(8)));
    case string: return sys::append_json_string(text_, claim(read_string(in)));
    case opaque: return print_opaque(in);
    default: break;
  }
  // clang-format on
  const std::uint8_t which = in.byte();
  if (type != literal || which >= std::size(kLiterals)) fail_damaged("a JSON value has an unknown type");
  text_ += kLiterals[which];
}

// A container holds a count, a size, an entry for each key, an entry for each value, and then the data that
// the entries point to. A small value is stored in its entry in place of an offset.
void JsonDecoder::print_container(std::string_view bytes, bool is_object, std::size_t width) {
  if (path_.size() >= kDeepest) sys::fail("a JSON value is nested more than {} deep", kDeepest);
  ByteReader values(bytes);
  const std::uint64_t count = values.little(width);
  bytes = ByteReader(bytes).take(values.little(width));
  ByteReader keys(values.take(is_object ? count * (width + 2) : 0));
  text_ += is_object ? '{' : '[';
  path_.push_back({is_object, {}, 0});
  for (std::size_t i = 0; i < count; ++i) {
    if (i > 0) text_ += ", ";
    path_.back().index = i;
    if (is_object) {
      ByteReader key = from_offset(bytes, keys.little(width));
      sys::append_json_string(text_, path_.back().key = claim(key.take(keys.u16())));
      text_ += ": ";
    }
    const std::uint8_t type = values.byte();
    ByteReader entry(claim(values.take(width)));
    const bool is_inline = type >= literal && type <= (width == 2 ? uint16 : uint32);
    print_value(type, is_inline ? entry : from_offset(bytes, entry.little(width)));
  }
  path_.pop_back();
  text_ += is_object ? '}' : ']';
}

void JsonDecoder::print_opaque(ByteReader in) {
  const std::uint8_t sql_type = in.byte();
  ByteReader value(claim(read_string(in)));
  const std::size_t start = text_.size();
  switch (sql_type) {
    case decimal: {
      const unsigned precision = value.byte();
      const unsigned scale = value.byte();
      read_decimal(value, precision, scale, text_);
      if (hides_decimal(std::string_view(text_).substr(start))) note_type("decimal");
      return;
    }
    case date:
      changes::append_date(text_, unpack_datetime(value.little_signed(8)));
      return note_type("date");
    case time:
      changes::append_time(text_, unpack_time(value.little_signed(8)), 6);
      return note_type("time");
    case datetime:
    case timestamp:
      changes::append_datetime(text_, unpack_datetime(value.little_signed(8)), 6);
      return note_type(sql_type == datetime ? "datetime" : "timestamp");
    case var_string:
      if (sys::is_utf8(value.rest())) return sys::append_json_string(text_, value.rest());
      [[fallthrough]];
    default:
      print_base64(text_, sql_type, value.rest());
      return note_type("opaque");
  }
}

void JsonDecoder::note_type(std::string_view type) {
  std::string path = "$";
  for (const PathStep& step : path_) {
    if (!step.is_member) {
      path += fmt::format("[{}]", step.index);
    } else if (is_plain_key(step.key)) {
      path.append(".").append(step.key);
    } else {
      sys::append_json_string(path.append("."), step.key);
    }
  }
  types_.push_back({std::move(path), type});
}

}  // namespace millrace::binlog
