#include "govern/client/governor.hpp"

#include <thread>

#include "govern/client/lease.hpp"
#include "govern/client/wakeup_socket.hpp"
#include "govern/limits/service.hpp"
#include "sys/clock.hpp"
#include "sys/environment.hpp"
#include "sys/text.hpp"

namespace millrace::govern {
namespace {

using namespace std::chrono_literals;
using Verdict = Decision::Verdict;

// What a throttle was allowed lapses after this time, so that it sees a new policy.
constexpr Duration kAllowanceLifetime = 200ms;

std::vector<std::uint64_t> inherited_holders() {
  std::vector<std::uint64_t> ids;
  for (const std::string_view word : sys::split(sys::environment_variable("GOVERN_HELD"), ',')) {
    if (const auto id = sys::to_number<std::uint64_t>(word)) ids.push_back(*id);
  }
  return ids;
}

// The states of a lineage follow `first` in the transaction.
void write_states(std::span<Level> levels, Transaction& transaction, std::size_t first) {
  for (Level& level : levels) level.state.write(transaction, first++);
}

std::vector<Key> keys_with_slots(std::span<const Level> levels) {
  std::vector<Key> keys;
  for (const Level& level : levels) {
    if (level.policy.slots) keys.push_back({Kind::state, level.name});
  }
  return keys;
}

}  // namespace

struct Permit::Grant {
  explicit Grant(Governor& owner) : governor(owner), lease(owner.store()) {}

  Governor& governor;
  Lease lease;
  std::optional<Doorbell> doorbell;  // While it waits.
  std::vector<Level> levels;         // As they were at the grant.
  std::uint64_t fence = 0;
  std::optional<std::string> address;
  sys::Time began;
};

Permit::Permit() = default;
Permit::Permit(Permit&&) noexcept = default;

Permit::~Permit() {
  if (grant_) std::ignore = finish(Outcome::abandoned);
}

void Permit::bind(sys::Supervisor& supervisor, std::vector<std::string>& environment) const {
  if (grant_->fence != 0) grant_->lease.bind(supervisor);
  add_variables(environment);
}

bool Permit::lease_lost() const { return grant_->lease.lost(); }

void Permit::add_variables(std::vector<std::string>& environment) const {
  if (grant_->address) environment.push_back("GOVERN_ADDR=" + *grant_->address);
  if (grant_->fence == 0) return;
  std::string held = fmt::format("GOVERN_HELD={}", grant_->lease.id());
  for (const std::uint64_t ancestor : grant_->governor.ancestors_) sys::append_number(held += ',', ancestor);
  environment.push_back(std::move(held));
  environment.push_back(fmt::format("GOVERN_FENCE={}", grant_->fence));
}

bool Permit::finish(Outcome outcome) {
  const std::unique_ptr<Grant> grant = std::move(grant_);
  return grant->governor.release(*grant, outcome);
}

Governor::Governor(std::string_view name, PolicyWords flags, std::shared_ptr<Store> store)
    : lineage_(lineage_of(name)),
      flags_(std::move(flags)),
      store_(std::move(store)),
      ancestors_(inherited_holders()),
      service_(parse_policy(flags_).pick) {}

std::vector<Key> Governor::keys(Kind kind) const {
  std::vector<Key> keys;
  for (const std::string& name : lineage_) keys.push_back({kind, name});
  return keys;
}

std::vector<Key> Governor::policy_and_state_keys() const {
  std::vector<Key> both = keys(Kind::policy);
  for (Key& key : keys(Kind::state)) both.push_back(std::move(key));
  return both;
}

std::vector<Policy> Governor::read_policies(const Transaction& transaction) const {
  std::vector<StoredPolicy> stored;
  for (std::size_t n = 0; n < lineage_.size(); ++n)
    stored.push_back(StoredPolicy::decode(transaction.entries[n]));
  return resolve(stored, flags_);
}

std::vector<Level> Governor::read_levels(const Transaction& transaction) const {
  std::vector<Level> levels;
  for (Policy& policy : read_policies(transaction)) {
    const std::size_t n = levels.size();
    levels.push_back({lineage_[n], std::move(policy), State::decode(transaction, lineage_.size() + n)});
    if (levels.back().policy.slots) levels.back().state.add_lost_holders(transaction, lineage_.size() + n);
  }
  return levels;
}

Policy Governor::policy() {
  Policy policy;
  store_->update(keys(Kind::policy),
                 [&](Transaction& transaction) { policy = read_policies(transaction).back(); });
  return policy;
}

void Governor::count(const Counters& more) {
  store_->update(keys(Kind::state), [&](Transaction& transaction) {
    for (std::size_t n = 0; n < lineage_.size(); ++n) {
      State state = State::decode(transaction, n);
      state.counters += more;
      state.keep_for(kIdleLifetime, transaction.now);
      state.write(transaction, n);
    }
  });
}

Permit Governor::acquire(const Cancelled& cancelled) {
  sys::Time since = sys::now();
  Permit permit;
  std::unique_lock turn(turnstile_);
  auto grant = std::make_unique<Permit::Grant>(*this);
  Decision decision;
  for (bool asked = false;; asked = true) {
    if (cancelled()) {
      if (asked) leave_queues(grant->lease.id());
      return permit;
    }
    decision = ask(*grant, since);
    if (decision.verdict == Verdict::granted || decision.verdict == Verdict::refused) break;
    if (grant->doorbell) grant->doorbell->sleep(decision.pause);
  }
  turn.unlock();
  grant->doorbell.reset();
  permit.policy_ = grant->levels.back().policy;
  permit.refusal_ = std::move(decision.reason);
  if (decision.verdict == Verdict::refused) return permit;

  grant->fence = decision.fence;
  std::vector<Lease::Record> held;
  for (const auto& [name, policy, state] : grant->levels) {
    const bool probes = state.find(Holder::Role::probe, grant->lease.id()) != nullptr;
    if (policy.slots || probes) held.push_back({{Kind::state, name}, state});
  }
  if (!held.empty())
    grant->lease.keep(held, decision.fence != 0 ? Lease::Use::exclusive : Lease::Use::advisory);
  std::this_thread::sleep_for(decision.pause);
  grant->began = sys::now();
  permit.grant_ = std::move(grant);
  return permit;
}

// One visit to the store. The wait is counted from `since`, which starts again if the wait does not count.
Decision Governor::ask(Permit::Grant& grant, sys::Time& since) {
  std::vector<Key> keys = policy_and_state_keys();
  const std::optional<std::string> service_name = service_;
  if (service_name) keys.push_back({Kind::service, *service_name});
  Decision decision;
  grant.lease.begin();
  store_->update(keys, [&](Transaction& transaction) {
    grant.lease.unlock();
    const Instant now = transaction.now;
    std::vector<Level>& levels = grant.levels = read_levels(transaction);
    const Policy& policy = levels.back().policy;
    service_ = policy.pick;
    grant.address.reset();
    decision = {Verdict::wait};
    if (service_ != service_name) return;

    const Duration waited = sys::now() - since;
    const Request request{
        .id = grant.lease.id(),
        .lease_end = grant.lease.end_after(now),
        .patience = policy.wait ? std::max<Duration>(*policy.wait - waited, 0s) : Duration::max(),
        .ancestors = ancestors_,
        .waited = waited,
        .in_grace = transaction.in_grace(),
        .restart_wait = transaction.restart_wait};
    Service service = service_name ? Service::decode(transaction, keys.size() - 1) : Service();
    if (service_name && service.members.empty()) {
      decision = refuse(levels, request.id, in_quotes(*service_name) + " has no healthy member", now);
    } else {
      for (const Level& level : levels) {
        if (level.policy.slots && policy.position == Switch::on) transaction.require_shared();
      }
      decision = admit(levels, request, now);
    }
    write_states(levels, transaction, levels.size());
    if (decision.verdict == Verdict::granted) grant.lease.lock(transaction, keys_with_slots(levels));
    if (decision.verdict == Verdict::wait_for_grace) {
      explain_grace(transaction);
      if (transaction.restart_wait == 0s) since = sys::now();
    }
    const bool waits = decision.verdict == Verdict::wait || decision.verdict == Verdict::wait_for_grace;
    // The bell is there before anyone can see us in a queue.
    if (waits && !grant.doorbell) grant.doorbell.emplace(request.id);
    if (!service_name || waits) return;
    if (decision.verdict == Verdict::granted)
      grant.address = service.pick(sys::environment_variable("GOVERN_ZONE"), now);
    transaction.entries.back() = service.encode(now);
  });
  return decision;
}

void Governor::leave_queues(std::uint64_t id) {
  store_->update(keys(Kind::state), [&](Transaction& transaction) {
    for (std::size_t n = 0; n < lineage_.size(); ++n) {
      State state = State::decode(transaction, n);
      if (state.remove(id)) state.write(transaction, n);
    }
  });
}

bool Governor::release(Permit::Grant& grant, Outcome outcome) {
  const Duration took = sys::now() - grant.began;
  grant.lease.stop();
  bool kept = true;
  std::vector<Key> keys = this->keys(Kind::state);
  if (grant.address) keys.push_back({Kind::service, *grant.levels.back().policy.pick});
  try {
    store_->update(keys, [&](Transaction& transaction) {
      if (grant.fence != 0) transaction.require_shared();
      for (std::size_t n = 0; n < lineage_.size(); ++n) grant.levels[n].state = State::decode(transaction, n);
      kept = settle(grant.levels, grant.lease.id(), outcome, took, transaction.now) ||
             grant.lease.is_safe_unlisted(transaction);
      write_states(grant.levels, transaction, 0);
      if (!grant.address || outcome == Outcome::abandoned) return;
      Service service = Service::decode(transaction, keys.size() - 1);
      service.record(*grant.address, outcome == Outcome::succeeded, transaction.now);
      transaction.entries.back() = service.encode(transaction.now);
    });
    for (const std::uint64_t waiter : next_in_line(grant.levels)) Doorbell::ring(waiter);
  } catch (const StoreError&) {
    // The command's own status matters more than its count, and the slots are freed as after a crash.
  }
  return kept && !grant.lease.lost();
}

Throttle::Throttle(std::string_view name, std::shared_ptr<Store> store)
    : governor_(name, {}, std::move(store)) {}

Throttle::~Throttle() {
  try {
    if (uncounted_ > 0) governor_.count({.passed = uncounted_});
  } catch (const StoreError&) {
    // Only the last moment's count is lost.
  }
}

Duration Throttle::try_pass() {
  const sys::Time now = sys::now();
  if (now < usable_from_) return usable_from_ - now;
  if (allowed_ == 0 || now > usable_until_) {
    Allowance allowance;
    governor_.store().update(governor_.policy_and_state_keys(), [&](Transaction& transaction) {
      std::vector<Level> levels = governor_.read_levels(transaction);
      for (Level& level : levels) level.state.counters.passed += uncounted_;
      allowance = allow_items(levels, now - waiting_since_.value_or(now), transaction.now);
      write_states(levels, transaction, levels.size());
    });
    uncounted_ = 0;
    allowed_ = allowance.items;
    waiting_since_ = allowed_ == 0 ? std::optional(waiting_since_.value_or(now)) : std::nullopt;
    usable_from_ = sys::now() + allowance.pause;
    usable_until_ = usable_from_ + kAllowanceLifetime;
    if (allowance.pause > 0s) return allowance.pause;
  }
  --allowed_;
  ++uncounted_;
  return 0s;
}

bool Throttle::pass(const Cancelled& cancelled) {
  for (Duration pause = try_pass(); pause > 0s; pause = try_pass()) {
    if (cancelled()) return false;
    std::this_thread::sleep_for(pause);
  }
  return true;
}

}  // namespace millrace::govern
