#include "govern/limits/admission.hpp"
#include "govern/limits/name.hpp"

#include <algorithm>
#include <bit>

namespace millrace::govern {
namespace {

using namespace std::chrono_literals;
using Role = Holder::Role;

// A permit that is due within this time is reserved at once, so that waking late does not lower the rate.
constexpr Duration kReservationHorizon = 25ms;
constexpr Duration kHorizonStep = 10ms;

// Waiters ask again at least this often, so a change of policy reaches them quickly.
constexpr Duration kLongestPause = 200ms;
constexpr Duration kShortestPause = 4ms;
constexpr Duration kShortestPauseIfWoken = 50ms;

// A waiter that has not asked for this long loses its place.
constexpr Duration kWaiterLifetime = 3s;
constexpr std::size_t kLongestQueue = 64;

bool is_waiter(const Holder& holder) { return holder.role == Role::waiter; }

// The enclosing call's slot at the first of `levels`, if the request may share it. A call that re-enters a
// lock also shares the holder's slots in the pools above the lock. Otherwise holders that fill a pool would
// deadlock with their own children.
const Holder* inherited_slot(std::span<const Level> levels, const PermitRequest& request) {
  for (const std::uint64_t ancestor : request.ancestors) {
    const auto is_its_lock = [ancestor](const Level& level) {
      return level.policy.slots == 1 && level.state.find(Role::slot, ancestor) != nullptr;
    };
    const Holder* slot = levels.front().state.find(Role::slot, ancestor);
    if (slot != nullptr && std::ranges::any_of(levels, is_its_lock)) return slot;
  }
  return nullptr;
}

std::size_t waiters_before(const LimitState& state, std::uint64_t id) {
  const auto own =
      std::ranges::find_if(state.holders, [id](const Holder& it) { return is_waiter(it) && it.id == id; });
  return static_cast<std::size_t>(std::count_if(state.holders.begin(), own, is_waiter));
}

bool needs_own_slot(std::span<const Level> levels, std::size_t n, const PermitRequest& request) {
  return levels[n].policy.slots && inherited_slot(levels.subspan(n), request) == nullptr;
}

// The deepest level that has no free slot for the request. Queueing there means that waiters for "pool/a" do
// not block callers of "pool/b".
Level* find_full(std::span<Level> levels, const PermitRequest& request) {
  for (std::size_t n = levels.size(); n-- > 0;) {
    const auto& [name, policy, state] = levels[n];
    if (needs_own_slot(levels, n, request) &&
        state.slots_in_use() + waiters_before(state, request.id) >= *policy.slots) {
      return &levels[n];
    }
  }
  return nullptr;
}

// Lists the caller as waiting in `role`, or renews its entry. It stays unlisted if `others` fill the list.
void list_as_waiting(LimitState& state, Role role, std::size_t others, const PermitRequest& request,
                     Instant now) {
  for (Holder& own : state.holders) {
    if (own.role != role || own.id != request.id) continue;
    if (own.expires - now < kWaiterLifetime / 2) own.expires = now + kWaiterLifetime;
    return;
  }
  if (others < kLongestQueue)
    state.holders.push_back(
        {role, request.id, now + kWaiterLifetime, 0, request.caller, now - request.waited});
}

// Whether the slots' holders and the waiters ahead all run on the caller's host. Whichever of them frees the
// caller's slot then wakes it, unless it crashes.
bool will_be_woken(const LimitState& state, const PermitRequest& request) {
  bool is_behind = false;
  for (const Holder& holder : state.holders) {
    is_behind |= is_waiter(holder) && holder.id == request.id;
    const bool is_ahead = holder.role == Role::slot || (is_waiter(holder) && !is_behind);
    if (is_ahead && holder.caller.host != request.caller.host) return false;
  }
  return true;
}

// Adds the caller to the queue or renews its place, and returns how long it should sleep. The pause is
// shorter near the front of the queue, and when a slot was recently taken or freed.
Duration enqueue(LimitState& state, const PermitRequest& request, Instant now) {
  const std::size_t ahead = waiters_before(state, request.id);
  list_as_waiting(state, Role::waiter, ahead, request, now);
  const Duration shortest = will_be_woken(state, request) ? kShortestPauseIfWoken : kShortestPause;
  const Duration step = std::clamp((now - state.slots_changed_at) / 8, shortest, kLongestPause);
  return std::min<Duration>(step * (ahead + 1), kLongestPause);
}

std::optional<std::string> reason_to_refuse(const Level& level, Instant now) {
  const auto& [name, policy, state] = level;
  if (policy.switch_state == Switch::off) return fmt::format("{} is switched off", in_quotes(name));
  if (policy.switch_state == Switch::cached)
    return fmt::format("{} is switched to cached output", in_quotes(name));
  if (!policy.breaker || !state.breaker.is_open()) return std::nullopt;
  if (!state.breaker.may_probe(policy.cooldown, now)) {
    return fmt::format("the breaker of {} is open for another {}", in_quotes(name),
                       sys::format_duration(state.breaker.opened_at + policy.cooldown - now));
  }
  if (state.has(Role::probe))
    return fmt::format("the breaker of {} is open, and a probe is running", in_quotes(name));
  return std::nullopt;
}

Instant next_by_rate(Level& level, Instant now) {
  auto& [name, policy, state] = level;
  if (!policy.rate) return now;
  const Duration interval = policy.rate->interval();
  if (interval != state.interval)
    state.bucket.rescale(std::exchange(state.interval, interval), interval, now);
  return state.bucket.next_permit(*policy.rate, policy.burst, now);
}

Instant next_by_quota(const Level& level, Instant now) {
  const auto& [name, policy, state] = level;
  return policy.quota ? state.window.next_permit(*policy.quota, policy.quota_calendar, now) : now;
}

// Works out when every level's rate and quota will have a permit, and whether that is soon enough to reserve
// it now.
class PermitSchedule {
 public:
  // The longer a caller has waited, the further ahead it may reserve. Otherwise a busy caller, which asks
  // again as soon as it has used a permit, would take every permit before a sleeping one woke.
  PermitSchedule(Duration waited, Instant now)
      : now_(now),
        at_(now),
        horizon_(std::min<Duration>(
            kReservationHorizon +
                kHorizonStep * std::bit_width(static_cast<std::uint64_t>(waited / kHorizonStep)),
            kLongestPause)) {}

  // Call it for each level from the top down. Reserving a future permit makes a rate unavailable until then.
  // So a slow name may reserve only one interval into its parent's rate, which its siblings also need.
  void add(const Level& level, Instant next) {
    if (next > at_) {
      at_ = next;
      slowest_ = &level;
      horizon_ = std::min(horizon_, parent_horizon_);
    }
    if (level.policy.rate) parent_horizon_ = std::min(parent_horizon_, next - now_ + level.state.interval);
  }

  Instant at() const { return at_; }
  Duration delay() const { return at_ - now_; }
  const Level* slowest() const { return slowest_; }
  bool can_reserve() const { return delay() <= horizon_; }

  // The time until the permit can be reserved. It has a minimum, so that callers who lose the race do not
  // spin.
  Duration pause() const {
    return std::clamp(delay() - horizon_, std::min(delay() - horizon_ / 2, kReservationHorizon / 2),
                      kLongestPause);
  }

 private:
  Instant now_;
  Instant at_;
  Duration horizon_;
  Duration parent_horizon_ = Duration::max();
  const Level* slowest_ = nullptr;
};

void charge_rate(Level& level, Instant at, std::uint64_t permits, Instant now) {
  if (!level.policy.rate) return;
  level.state.bucket.take(*level.policy.rate, at, permits);
  level.state.keep_for(level.state.bucket.full_at - now, now);
}

Decision grant(std::span<Level> levels, const PermitRequest& request, Instant at, Instant now) {
  Decision decision{.pause = at - now};
  std::uint64_t fence = 0;
  for (const Level& level : levels) fence = std::max(fence, level.state.next_fence(now));
  for (std::size_t n = 0; n < levels.size(); ++n) {
    auto& [name, policy, state] = levels[n];
    ++state.counters.passed;
    charge_rate(levels[n], at, 1, now);
    if (policy.quota) {
      state.window.take(*policy.quota, policy.quota_calendar, at, now);
      state.keep_for(decision.pause + policy.quota->period + kIdleLifetime, now);
    }
    if (policy.slots) {
      const Holder* inherited = inherited_slot(levels.subspan(n), request);
      decision.fence = inherited != nullptr ? inherited->fence_or_start : fence;
      state.fence = std::max(state.fence, decision.fence);
      state.slots_changed_at = now;
      state.holders.push_back(
          {Role::slot, request.id, request.lease_end, decision.fence, request.caller, at});
    }
    if (policy.breaker && state.breaker.is_open()) {
      state.holders.push_back({Role::probe, request.id, request.lease_end, 0, request.caller, at});
    }
  }
  levels.back().state.history.last_start = {at, request.caller};
  return decision;
}

Decision decide(std::span<Level> levels, const PermitRequest& request, Instant now) {
  PermitSchedule schedule(request.waited, now);
  for (Level& level : levels) {
    level.state.keep_for(kIdleLifetime, now);
    if (auto reason = reason_to_refuse(level, now)) return refuse(levels, request.id, *reason, now);
    schedule.add(level, std::max(next_by_rate(level, now), next_by_quota(level, now)));
  }
  if (schedule.delay() > request.max_wait) {
    const std::string reason =
        fmt::format("{} has no permit for another {}", in_quotes(schedule.slowest()->name),
                    sys::format_duration(schedule.delay()));
    return refuse(levels, request.id, reason, now);
  }
  Level* full = find_full(levels, request);
  if (full != nullptr && request.max_wait <= 0s) {
    return refuse(levels, request.id, fmt::format("{} has no free slot", in_quotes(full->name)), now);
  }
  for (Level& level : levels) {
    if (&level != full) level.state.remove(Role::waiter, request.id);
  }
  if (full != nullptr)
    return {Decision::Action::wait, std::min(enqueue(full->state, request, now), request.max_wait)};
  for (std::size_t n = 0; request.in_grace && n < levels.size(); ++n) {
    if (!needs_own_slot(levels, n, request)) continue;
    if (request.restart_wait > request.max_wait)
      return refuse(levels, request.id, describe_restart(levels[n].name, request.restart_wait), now);
    return {Decision::Action::wait_for_grace, kLongestPause};
  }
  if (!schedule.can_reserve()) return {Decision::Action::wait, schedule.pause()};
  return grant(levels, request, schedule.at(), now);
}

}  // namespace

Decision admit(std::span<Level> levels, const PermitRequest& request, Instant now) {
  // An earlier request may have been granted although its reply was lost, and must not block this one.
  for (Level& level : levels) {
    for (const Role role : {Role::slot, Role::probe}) level.state.remove(role, request.id);
  }
  Decision decision = decide(levels, request, now);
  // Short waits for a rate are common, and are not worth a write.
  const bool is_delayed = decision.action == Decision::Action::wait_for_grace ||
                          (decision.action == Decision::Action::wait && request.waited >= kLongestPause);
  LimitState& own = levels.back().state;
  if (is_delayed && own.find(Role::waiter, request.id) == nullptr) {
    const auto waiting = std::ranges::count_if(own.holders, &Holder::is_waiting);
    list_as_waiting(own, Role::delayed, static_cast<std::size_t>(waiting), request, now);
  } else {
    own.remove(Role::delayed, request.id);
  }
  return decision;
}

Decision refuse(std::span<Level> levels, std::uint64_t id, std::string reason, Instant now) {
  for (Level& level : levels) {
    level.state.keep_for(kIdleLifetime, now);
    level.state.remove(id);
    ++level.state.counters.refused;
  }
  return {.action = Decision::Action::refuse, .reason = std::move(reason)};
}

std::string describe_restart(const std::string& name, Duration wait) {
  return fmt::format("the store has restarted, and a holder of {} that it forgot may run for another {}",
                     in_quotes(name), sys::format_duration(wait));
}

bool finish_call(std::span<Level> levels, std::uint64_t id, Outcome outcome, Duration took, Instant now) {
  bool kept_slots = true;
  for (auto& [name, policy, state] : levels) {
    const bool probed = state.find(Role::probe, id) != nullptr;
    if (policy.slots) {
      kept_slots &= state.find(Role::slot, id) != nullptr;
      state.slots_changed_at = now;
    }
    state.remove(id);
    state.keep_for(kIdleLifetime, now);
    state.counters.microseconds += static_cast<std::uint64_t>(took / 1us);
    if (outcome == Outcome::abandoned) continue;
    const bool succeeded = outcome == Outcome::succeeded;
    if (!succeeded) ++state.counters.failed;
    if (probed) {
      state.breaker.record_probe(succeeded, now);
    } else if (policy.breaker) {
      state.breaker.record(*policy.breaker, succeeded, now);
    }
  }
  return kept_slots;
}

std::vector<std::uint64_t> waiters_to_wake(std::span<const Level> levels) {
  std::vector<std::uint64_t> ids;
  for (const auto& [name, policy, state] : levels) {
    std::size_t taken = state.slots_in_use();
    for (const Holder& holder : state.holders) {
      if (is_waiter(holder) && taken++ < policy.slots.value_or(0)) ids.push_back(holder.id);
    }
  }
  return ids;
}

Allowance allow_items(std::span<Level> levels, Duration waited, Instant now) {
  if (levels.back().policy.switch_state != Switch::on) return {0, kLongestPause};
  PermitSchedule schedule(waited, now);
  std::uint64_t items = UINT64_MAX;
  for (Level& level : levels) {
    level.state.keep_for(kIdleLifetime, now);
    schedule.add(level, next_by_rate(level, now));
    if (!level.policy.rate) continue;
    const auto per_horizon = static_cast<std::uint64_t>(kReservationHorizon / level.state.interval);
    items = std::clamp<std::uint64_t>(per_horizon, 1, items);
  }
  if (!schedule.can_reserve()) return {0, schedule.pause()};
  for (Level& level : levels) charge_rate(level, schedule.at(), items, now);
  return {items, schedule.delay()};
}

}  // namespace millrace::govern
