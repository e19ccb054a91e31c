#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "batch/stop.hpp"
#include "govern/governor.hpp"
#include "govern/rate.hpp"

namespace millrace::batch {

// Leave to start one try. Without --govern it is empty.
using Pass = std::unique_ptr<govern::Permit>;

// Holds each start back for --rate, --delay and --govern. Safe from any thread.
class Gate {
 public:
  // `policy` may be empty.
  Gate(std::optional<govern::Rate> rate, sys::Duration delay, const std::string& policy) : rate_(rate) {
    // A delay is a rate too: one in each period.
    if (delay > (rate ? rate->interval() : sys::Duration::zero())) rate_ = {1, delay};
    if (!policy.empty()) governor_.emplace(policy);
  }

  // Nothing if `cancel` is raised first. The pass may hold a refusal.
  std::optional<Pass> admit(const Flag& cancel) {
    Pass pass;
    if (governor_) {
      // Our own pause comes first: a permit that waited for it would idle in a shared slot, and be used late.
      if (rate_ && !cancel.sleep(time_to_turn())) return std::nullopt;
      pass = std::make_unique<govern::Permit>(governor_->acquire([&] { return cancel.raised(); }));
    }
    const bool refused = pass && !*pass;
    if (!cancel.sleep(rate_ && !refused ? reserve() : sys::Duration::zero())) return std::nullopt;
    return pass;
  }

 private:
  sys::Duration time_to_turn() {
    const std::lock_guard lock(mutex_);
    const govern::Instant time = sys::now().time_since_epoch();
    return bucket_.next_permit(*rate_, 1, time) - time;
  }

  sys::Duration reserve() {
    const std::lock_guard lock(mutex_);
    return bucket_.reserve(*rate_, 1, sys::now().time_since_epoch());
  }

  std::optional<govern::Rate> rate_;
  std::optional<govern::Governor> governor_;
  std::mutex mutex_;
  govern::Bucket bucket_;
};

}  // namespace millrace::batch
