#pragma once

#include <cstdint>
#include <string_view>

// Points in time as users type them.
namespace millrace::sys {

// Whether `text` begins as a date does, with YYYY-MM-DD.
bool resembles_time(std::string_view text);

// Unix seconds from "2026-05-04", "2026-05-04 10:00" or "2026-05-04T10:00:00.25+02:00". A time without an
// offset is in UTC, and a fraction is dropped. Throws a UsageError.
std::int64_t parse_time(std::string_view text);

}  // namespace millrace::sys
