#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "changes/codec/charset.hpp"
#include "changes/table.hpp"
#include "sys/time/calendar.hpp"

// Each function appends one value in the form that millrace-stream(5) gives it.
namespace millrace::changes {

inline void append_null(std::string& out) { out += "null"; }

// These write a number, or a string beyond 2^53, where JSON readers would lose digits.
void append_signed(std::string& out, std::int64_t number);
void append_unsigned(std::string& out, std::uint64_t number);

void append_float(std::string& out, float number);
void append_double(std::string& out, double number);

// Reads those digits back. A FLOAT is parsed as a float and then widened, since parsing its shortest digits
// as a double and rounding that to a float can give a neighbouring value.
std::optional<double> parse_floating(std::string_view digits, Type type);

// Quotes text that needs no escapes, such as a DECIMAL or a date.
void append_plain(std::string& out, std::string_view text);

// Writes a string, or tagged bytes if the text would not survive conversion to UTF-8 and back.
void append_text(std::string& out, std::string_view bytes, const Charset& charset);

void append_bytes(std::string& out, std::string_view bytes);

// These take the server's numbers: an index from 1, or one bit for each label. Without labels they write the
// tagged number.
void append_enum(std::string& out, std::span<const std::string> labels, std::uint64_t index);
void append_set(std::string& out, std::span<const std::string> labels, std::uint64_t bits);

// These give the UTF-8 text that append_text(), append_enum() and append_set() write, or nothing where those
// write a tagged value. The text may lie in a buffer that the next call reuses.
std::optional<std::string_view> utf8_text(std::string_view bytes, const Charset& charset);
std::optional<std::string_view> enum_text(std::span<const std::string> labels, std::uint64_t index);
std::optional<std::string_view> set_text(std::span<const std::string> labels, std::uint64_t bits);

// The SQL type of one value inside a JSON document. MySQL can store a date or a DECIMAL in a document, but
// JSON text shows only a string or a number. These types travel with the document so that a target can store
// the same typed values.
struct JsonType {
  // A MySQL JSON path to the value, such as $.items[0]."unit price".
  std::string path;
  // "decimal", "date", "time", "datetime", "timestamp", or "opaque" for a value that MySQL prints as base64.
  std::string_view type;
};

void append_json(std::string& out, std::string_view text, std::span<const JsonType> types = {});

using sys::DateTime;

DateTime utc_date_time(std::int64_t unix_seconds, unsigned microsecond = 0);

void append_date(std::string& out, const DateTime& at);
void append_time(std::string& out, const DateTime& at, unsigned scale);
void append_datetime(std::string& out, const DateTime& at, unsigned scale);
void append_timestamp(std::string& out, const DateTime& utc, unsigned scale);

}  // namespace millrace::changes
