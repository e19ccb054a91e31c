#include "govern/limits/state.hpp"

#include <algorithm>

#include "govern/store/format.hpp"

namespace millrace::govern {
namespace {

constexpr std::string_view kRoles[] = {"slot", "waiter", "probe", "claim"};

// The words of a braced list are read from left to right.
void read_row(State& state, Row& row) {
  const std::string& tag = row.tag();
  if (tag == "bucket") {
    state.bucket.full_at = row.time();
    state.interval = row.time();
  } else if (tag == "use") {
    state.window.uses.push_back({row.time(), row.number()});
  } else if (tag == "breaker") {
    state.breaker = {row.text(), row.time()};
  } else if (tag == "counters") {
    state.counters = {row.number(), row.number(), row.number(), row.number(), row.number()};
  } else if (tag == "fence") {
    state.fence = row.number();
    state.slot_moved_at = row.time();
  } else if (tag == "keep") {
    state.kept_until = row.time();
  } else if (tag == "timed") {
    state.timed_at = row.time();
  } else if (tag == "done") {
    state.done_at = row.time();
  } else if (const auto* role = std::ranges::find(kRoles, tag); role != std::end(kRoles)) {
    state.holders.push_back(
        {static_cast<Holder::Role>(role - kRoles), row.number(), row.time(), row.number()});
  }
}

// The clock has gone back by `step` at least, so waits that shrink by no more than that never end early.
// What lies before `now` stays, or a use could leave the fixed period that it counts in. So do the periods of
// --once, which are dates and not spans.
void follow_clock_back(State& state, Instant now) {
  const Duration step = std::exchange(state.timed_at, now) - now;
  const auto pull = [&](Instant& time) {
    if (time > now && time != kNever) time = std::max(now, time - step);
  };
  pull(state.bucket.full_at);
  pull(state.breaker.opened_at);
  pull(state.slot_moved_at);
  for (Window::Use& use : state.window.uses) pull(use.at);
  for (Holder& holder : state.holders) pull(holder.expires);
}

}  // namespace

Counters& Counters::operator+=(const Counters& more) {
  return *this = {passed + more.passed, refused + more.refused, failed + more.failed, cached + more.cached,
                  microseconds + more.microseconds};
}

State State::decode(const Transaction& transaction, std::size_t index) {
  State state;
  for (Row& row : rows_of(transaction.entries[index])) read_row(state, row);
  if (transaction.now < state.timed_at) follow_clock_back(state, transaction.now);
  std::erase_if(state.holders, [&](const Holder& holder) {
    return holder.expires <= transaction.now || !transaction.is_present(holder.id);
  });
  return state;
}

// The fence or the time of a claim is lost with the record, so the present one stands in.
void State::add_lost_holders(const Transaction& transaction, std::size_t index) {
  if (!transaction.lock_holders) return;
  const Key& key = transaction.keys[index];
  const Holder::Role role = key.kind == Kind::once ? Holder::Role::claim : Holder::Role::slot;
  for (const std::uint64_t id : transaction.lock_holders(key)) {
    if (find(role, id) != nullptr) continue;
    remove(id);  // It may still be listed as a waiter.
    auto mark = static_cast<std::uint64_t>(transaction.now.count());
    if (role == Holder::Role::slot) mark = fence = next_fence(transaction.now);
    holders.push_back({role, id, kNever, mark});
  }
}

// The clock keeps fences rising when the store has forgotten the last one.
std::uint64_t State::next_fence(Instant now) const {
  return std::max(fence + 1, static_cast<std::uint64_t>(now / std::chrono::microseconds(1)));
}

// A waiter that only looks changes nothing, and so causes no write.
void State::write(Transaction& transaction, std::size_t index) {
  std::optional<Entry>& entry = transaction.entries[index];
  if (const auto same = encode(); same && entry && same->value == entry->value) return;
  timed_at = transaction.now;
  entry = encode();
}

std::optional<Entry> State::encode() const {
  std::string rows;
  if (interval != Duration{}) append_row(rows, "bucket", bucket.full_at, interval);
  for (const Window::Use& use : window.uses) append_row(rows, "use", use.at, use.permits);
  if (breaker.is_open() || !breaker.outcomes.empty())
    append_row(rows, "breaker", breaker.outcomes, breaker.opened_at);
  if (const auto& [passed, refused, failed, cached, time] = counters;
      passed + refused + failed + cached > 0) {
    append_row(rows, "counters", passed, refused, failed, cached, time);
  }
  if (fence != 0) append_row(rows, "fence", fence, slot_moved_at);
  if (done_at != Instant{}) append_row(rows, "done", done_at);
  Instant needed_until = kept_until;
  for (const Holder& holder : holders) {
    append_row(rows, kRoles[static_cast<std::size_t>(holder.role)], holder.id, holder.expires, holder.mark);
    needed_until = std::max(needed_until, holder.expires);
  }
  if (rows.empty() && kept_until == Instant{}) return std::nullopt;
  append_row(rows, "timed", timed_at);
  append_row(rows, "keep", kept_until);
  return Entry{std::move(rows), needed_until};
}

void State::keep_for(Duration span, Instant now) {
  kept_until = std::max<Instant>(kept_until, std::chrono::ceil<std::chrono::hours>(now + span));
}

const Holder* State::find(Holder::Role role, std::uint64_t id) const {
  const auto found =
      std::ranges::find_if(holders, [&](const Holder& it) { return it.role == role && it.id == id; });
  return found == holders.end() ? nullptr : &*found;
}

bool State::has(Holder::Role role) const { return std::ranges::count(holders, role, &Holder::role) > 0; }

std::size_t State::slots_in_use() const {
  std::vector<std::uint64_t> fences;
  for (const Holder& holder : holders) {
    if (holder.role == Holder::Role::slot) fences.push_back(holder.mark);
  }
  std::ranges::sort(fences);
  return static_cast<std::size_t>(std::unique(fences.begin(), fences.end()) - fences.begin());
}

bool State::remove(std::uint64_t id) {
  return std::erase_if(holders, [id](const Holder& holder) { return holder.id == id; }) > 0;
}

}  // namespace millrace::govern
