#include "govern/client/run_lock.hpp"

#include <algorithm>
#include <thread>

#include "govern/limits/admission.hpp"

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

Claim::Answer Claim::try_take(Duration patience) {
  Answer answer = Answer::taken;
  Instant now{};
  State state;
  lease_.begin();
  store_.update_one(key_, [&](Transaction& transaction) {
    if (period_) transaction.require_shared();
    lease_.unlock();
    now = transaction.now;
    state = State::decode(transaction, 0);
    if (period_) state.add_lost_holders(transaction, 0);
    if (period_ && is_done_in_future(state, *period_, now)) {
      answer = Answer::done_in_future;
    } else if (period_ ? !is_period_free(state, *period_, now) : !state.holders.empty()) {
      answer = Answer::not_needed;
    } else if (period_ && transaction.restart_wait > patience) {
      answer = Answer::restarted;
      restart_wait_ = transaction.restart_wait;
    } else if (period_ && transaction.in_grace()) {
      answer = Answer::ask_again;
      explain_grace(transaction);
    } else {
      answer = Answer::taken;
      state.holders.push_back(
          {Holder::Role::claim, lease_.id(), lease_.end_after(now), static_cast<std::uint64_t>(now.count())});
      if (period_) lease_.lock(transaction, {&key_, 1});
      state.write(transaction, 0);
    }
  });
  done_at_ = state.done_at;
  if (answer != Answer::taken) return answer;
  taken_at_ = now;
  const Lease::Record record{key_, std::move(state)};
  lease_.keep({&record, 1}, period_ ? Lease::Use::exclusive : Lease::Use::advisory);
  return answer;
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
    held = state.remove(lease_.id()) || lease_.is_safe_unlisted(transaction);
    if (done) {
      // It is already there if the answer to an earlier try was lost.
      held |= state.done_at == *taken_at_;
      state.done_at = std::max(state.done_at, *taken_at_);
      state.keep_for(*period_ + kIdleLifetime, transaction.now);
    }
    state.write(transaction, 0);
  });
  lease_.stop();
  taken_at_.reset();
  return held;
}

}  // namespace millrace::govern
