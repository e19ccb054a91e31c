#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "changes/codec/values.hpp"
#include "changes/table.hpp"

// Dates and times as text, and the arithmetic that a change of type needs. Failures throw Rejected.
namespace millrace::sink::rel {

using changes::Moment;

// Reads the forms of the stream, of SQL's literals, and of PostgreSQL in UTC.
std::optional<Moment> parse_moment(std::string_view text, changes::Type type);

// In the form of the stream. Digits beyond `scale` are dropped.
std::string format_moment(const Moment& moment, changes::Type type, unsigned scale);

// Whether the calendar has the day that `text` begins with, in a year from 1 on.
bool is_real_date(std::string_view text);

Moment round_moment(Moment moment, changes::Type type, unsigned scale);

// A zone is an offset such as -07:00, or a name from the time zone database. Zero dates stay as they are.
bool is_zone(const std::string& zone);
Moment to_local(const Moment& utc, const std::string& zone);
Moment to_utc(const Moment& local, const std::string& zone);

}  // namespace millrace::sink::rel
