#include "govern/client/throttle.hpp"

#include <thread>

#include "sys/time/clock.hpp"

namespace millrace::govern {
namespace {

using namespace std::chrono_literals;

// Unused permits expire after this time, so that the throttle notices a new policy.
constexpr Duration kAllowanceLifetime = 200ms;

}  // namespace

Throttle::Throttle(std::string_view name, std::shared_ptr<Store> store)
    : governor_(name, {}, std::move(store)) {}

Throttle::~Throttle() {
  try {
    if (uncounted_ > 0) governor_.count({.passed = uncounted_});
  } catch (const StoreError&) {
    // Only the count since the last update is lost.
  }
}

Duration Throttle::try_pass() {
  const sys::Time now = sys::now();
  if (now < usable_from_) return usable_from_ - now;
  if (allowed_ == 0 || now > usable_until_) {
    const Allowance allowance = governor_.request_items(uncounted_, now - waiting_since_.value_or(now));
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
