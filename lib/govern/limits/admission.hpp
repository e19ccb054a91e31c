#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "govern/limits/policy.hpp"
#include "govern/limits/state.hpp"

// Who may run, decided from state and time alone.
namespace millrace::govern {

// One name of a lineage.
struct Level {
  std::string name;
  Policy policy;
  LimitState state;
};

struct PermitRequest {
  std::uint64_t id = 0;
  Instant lease_end = kNever;
  Duration max_wait = Duration::max();         // How much longer it would wait.
  std::span<const std::uint64_t> ancestors{};  // The holders whose commands it runs under.
  Duration waited{};
  bool in_grace = false;    // The store may have lost holders that still run.
  Duration restart_wait{};  // See Transaction.
};

struct Decision {
  enum class Action { grant, wait, wait_for_grace, refuse };

  Action action = Action::grant;
  Duration pause{};         // Before it asks again, or before it uses what was granted.
  std::string reason{};     // Of a refusal.
  std::uint64_t fence = 0;  // Not 0 if it holds a slot.
};

// Charges all levels or none. Whoever must wait for a slot is queued, and keeps its place by asking again.
Decision admit(std::span<Level> levels, const PermitRequest& request, Instant now);

// Counts a refusal, and takes the request out of any queue.
Decision refuse(std::span<Level> levels, std::uint64_t id, std::string reason, Instant now);

// Why a call that will not wait for so long is refused.
std::string describe_restart(const std::string& name, Duration wait);

// An abandoned call was interrupted by its user, and says nothing about the health of what it called.
enum class Outcome { succeeded, failed, abandoned };

// Ends a call that was granted. Tells whether all the slots that it was given were still its own.
bool finish_call(std::span<Level> levels, std::uint64_t id, Outcome outcome, Duration took, Instant now);

// The waiters for whom a slot is free.
std::vector<std::uint64_t> waiters_to_wake(std::span<const Level> levels);

// For a stream of small items, which obeys only rates and switches. It is given a moment's worth at a time.
struct Allowance {
  std::uint64_t items = 0;
  Duration pause{};  // Before it uses them, or asks again if there are none.
};
Allowance allow_items(std::span<Level> levels, Duration waited, Instant now);

}  // namespace millrace::govern
