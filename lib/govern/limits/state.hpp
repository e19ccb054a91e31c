#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "govern/limits/breaker.hpp"
#include "govern/limits/rate.hpp"
#include "govern/store/store.hpp"

namespace millrace::govern {

// What is not used for this long is forgotten. A monthly job keeps its breaker and its counters.
inline constexpr Duration kIdleLifetime = std::chrono::days(40);

// A process that has, or waits for, a part in some record.
struct Holder {
  enum class Role { slot, waiter, probe, run_lock };

  Role role;
  std::uint64_t id;
  Instant expires;
  std::uint64_t fence_or_start =
      0;  // A slot's fence, which those who re-entered it share, or the time of a claim.
};

struct Counters {
  std::uint64_t passed = 0;
  std::uint64_t refused = 0;
  std::uint64_t failed = 0;
  std::uint64_t cached = 0;
  std::uint64_t microseconds = 0;

  Counters& operator+=(const Counters& more);
};

// All that the mechanisms remember about one name.
struct LimitState {
  TokenBucket bucket;
  Duration interval{};  // Of the rate that filled the bucket.
  QuotaWindow window;
  Breaker breaker;
  Counters counters;
  std::uint64_t fence = 0;
  Instant slots_changed_at{};
  Instant done_at{};            // When the latest --once run that succeeded began.
  std::vector<Holder> holders;  // In the order of their coming.
  Instant changed_at{};         // When it last changed, which reveals a clock that was set back.
  Instant kept_until{};         // The record also stays while it has holders.

  // Leaves out the holders that are gone, and follows a clock that was set back.
  static LimitState decode(const Transaction& transaction, std::size_t index);

  // Adds the live holders that the record has lost. Call it before a slot or a period is granted.
  void add_lost_holders(const Transaction& transaction, std::size_t index);

  // Nothing if there is nothing to remember.
  std::optional<Entry> encode() const;

  // Puts it back into the transaction that it was decoded from.
  void write(Transaction& transaction, std::size_t index);

  // Keeps the record for `span` at least. It is rounded up, so that most calls leave the time unchanged.
  void keep_for(Duration span, Instant now);

  const Holder* find(Holder::Role role, std::uint64_t id) const;
  bool has(Holder::Role role) const;
  std::size_t slots_in_use() const;
  std::uint64_t next_fence(Instant now) const;

  // Tells whether it held anything.
  bool remove(std::uint64_t id);
};

}  // namespace millrace::govern
