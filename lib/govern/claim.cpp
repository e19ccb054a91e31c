#include "govern/claim.hpp"

#include <algorithm>

#include "govern/admission.hpp"

namespace millrace::govern {

using namespace std::chrono_literals;

Claim::Claim(Store& store, const std::string& name, Duration period)
    : store_(store), key_{Kind::once, name}, period_(period), lease_(store) {}

Claim::Claim(Store& store, const std::string& cache_key)
    : store_(store), key_{Kind::flight, cache_key}, lease_(store) {}

Claim::~Claim() {
  try {
    if (taken_at_) release(false);
  } catch (const StoreError&) {
    // It is freed as after a crash.
  }
}

bool Claim::try_take() {
  std::optional<Instant> taken_at;
  lease_.begin();
  store_.update_one(key_, [&](Transaction& transaction) {
    if (period_) transaction.require_shared();
    const Instant now = transaction.now;
    State state = State::decode(transaction, 0);
    const bool is_free = period_ ? is_period_free(state, *period_, now) : state.holders.empty();
    taken_at = is_free ? std::optional(now) : std::nullopt;
    if (!is_free) return;
    state.timed_at = now;
    state.holders.push_back(
        {Holder::Role::claim, lease_.id(), lease_.end_after(now), static_cast<std::uint64_t>(now.count())});
    transaction.entries.front() = state.encode();
  });
  taken_at_ = taken_at;
  if (taken_at_) lease_.keep({key_}, period_ ? Lease::Use::exclusive : Lease::Use::advisory);
  return taken_at_.has_value();
}

// A run that is not recorded will be repeated, so a short outage is waited out.
bool Claim::complete() {
  for (;; std::this_thread::sleep_for(500ms)) {
    try {
      return release(true);
    } catch (const Outage& outage) {
      if (store_.lease_time() && !lease_.lost()) continue;
      taken_at_.reset();
      throw Outage(fmt::format("the command succeeded, but may run again in this period: {}", outage.what()));
    }
  }
}

bool Claim::release(bool done) {
  bool held = false;
  store_.update_one(key_, [&](Transaction& transaction) {
    if (period_) transaction.require_shared();
    State state = State::decode(transaction, 0);
    held = state.remove(lease_.id());
    if (done) {
      // It is already there if the answer to an earlier try was lost.
      held |= state.done_at == *taken_at_;
      state.done_at = std::max(state.done_at, *taken_at_);
      state.keep_for(*period_ + kIdleLifetime, transaction.now);
    }
    transaction.entries.front() = state.encode();
  });
  lease_.stop();
  taken_at_.reset();
  return held;
}

}  // namespace millrace::govern
