#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "changes/codec/values.hpp"
#include "changes/table.hpp"

// These functions parse, format and convert dates and times when a column changes its type. They throw
// Rejected for a value that cannot be converted.
namespace millrace::sink::rel {

using changes::DateTime;

// Reads the forms of the stream, of SQL's literals, and of PostgreSQL in UTC.
std::optional<DateTime> parse_temporal(std::string_view text, changes::Type type);

// Returns the form that the stream uses. Digits beyond `scale` are dropped.
std::string format_temporal(const DateTime& at, changes::Type type, unsigned scale);

// Whether the calendar has the day that `text` begins with, in a year from 1 on.
bool is_real_date(std::string_view text);

DateTime round_temporal(DateTime at, changes::Type type, unsigned scale);

// A zone is an offset such as -07:00, or a name from the time zone database. Zero dates stay as they are.
bool is_zone(const std::string& zone);
DateTime to_local(const DateTime& utc, const std::string& zone);
DateTime to_utc(const DateTime& local, const std::string& zone);

}  // namespace millrace::sink::rel
