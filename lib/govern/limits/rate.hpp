#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "govern/store/time.hpp"

// The two limiters. Neither reads a clock or keeps a lock: the caller supplies `now` and guards the state.
namespace millrace::govern {

struct Rate {
  std::uint64_t count = 1;
  Duration period{};

  // Rounded up, so that rounding never exceeds the rate.
  Duration interval() const;
  bool operator==(const Rate&) const = default;
};

// "10/s", "100/5m", "1/500ms" or "2/hour". Throws a UsageError.
Rate parse_rate(std::string_view text);

// A leaky bucket, which spaces permits evenly. With a burst above 1 it is a token bucket that starts full.
struct TokenBucket {
  Instant full_at{};  // When all permits taken so far are paid for.

  // The earliest time, from `now` on, at which a permit is free.
  Instant next_permit(Rate rate, std::uint64_t burst, Instant now) const;

  // Takes `permits` at a time that next_permit() gave. What exceeds the burst delays later permits.
  void take(Rate rate, Instant at, std::uint64_t permits = 1);

  // Books the next permit, and returns how long to sleep before using it.
  Duration reserve(Rate rate, std::uint64_t burst, Instant now);

  // Keeps the number of permits that are owed when the time for one changes.
  void rescale(Duration old_interval, Duration new_interval, Instant now);
};

// The permits that count against a quota. Those taken in the same hundredth of the period share one entry
// with the time of the last, which bounds the log and can only delay a permit.
struct QuotaWindow {
  enum class Type { sliding, fixed };
  struct Use {
    Instant at;
    std::uint64_t permits;
  };

  std::vector<Use> uses;  // The oldest first.

  Instant next_permit(Rate quota, Type type, Instant now) const;
  void take(Rate quota, Instant at, Instant now);
};

}  // namespace millrace::govern
