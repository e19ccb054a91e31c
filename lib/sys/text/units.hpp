#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

// These functions parse and format durations, sizes and counts. A parser throws a UsageError that shows the
// accepted forms.
namespace millrace::sys {

using Duration = std::chrono::nanoseconds;
using Time = std::chrono::steady_clock::time_point;

// Accepts "500ms", "30s", "5m", "2h", "1d", "1h30m" or bare seconds, with fractions, up to 100 years.
Duration parse_duration(std::string_view text);

// Accepts "100K", "64M" or "1.5G", in powers of 1024 and in either case, or bare bytes.
std::uint64_t parse_size(std::string_view text);

// Accepts a whole number from `least` to `most`.
std::uint64_t parse_count(std::string_view text, std::uint64_t least = 0, std::uint64_t most = UINT32_MAX);

// Both round for a human reader, as in "250ms" and "3m20s", or "512" and "1.5M".
std::string format_duration(Duration duration);
std::string format_size(std::uint64_t bytes);

}  // namespace millrace::sys
