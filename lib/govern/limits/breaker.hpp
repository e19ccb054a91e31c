#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "govern/limits/rate.hpp"

namespace millrace::govern {

// N failures in a row are 100% of the last N calls.
struct BreakerRule {
  std::size_t calls = 1;
  std::size_t percent = 100;
  bool operator==(const BreakerRule&) const = default;
};

// "5" or "50%/20". Throws a UsageError.
BreakerRule parse_breaker(std::string_view text);

// Counts calls, however far apart. Once open, it is closed only by a probe that succeeds.
struct Breaker {
  std::string outcomes;  // '+' or '-' for each of the latest calls, the oldest first.
  Instant opened_at{};   // Zero while closed.

  bool is_open() const { return opened_at != Instant{}; }
  bool may_probe(Duration cooldown, Instant now) const { return now - opened_at >= cooldown; }
  void record(BreakerRule rule, bool succeeded, Instant now);
  void record_probe(bool succeeded, Instant now);
};

}  // namespace millrace::govern
