#pragma once

#include "govern/client/lease.hpp"

namespace millrace::govern {

// The right to do one piece of work that many callers want done. It is freed by the destructor or a crash.
class RunLock {
 public:
  // The run of the current period, across hosts.
  RunLock(Store& store, const std::string& name, Duration period);

  // The filling of one cache entry. In an outage each host fills its own.
  RunLock(Store& store, const std::string& cache_key);

  ~RunLock();

  enum class Status {
    acquired,
    not_needed,       // Someone else has it, or has done the period's run.
    in_grace_period,  // The store is in its grace period.
    store_restarted,  // The same, and restart_wait() is longer than `max_wait`.
    done_in_future,   // The last run succeeded at done_at(), which is far ahead of the clock.
  };
  Status try_acquire(Duration max_wait = Duration::max());
  Duration restart_wait() const { return restart_wait_; }
  Instant done_at() const { return done_at_; }

  const Lease& lease() const { return lease_; }

  // Marks the period as done. False if the lease was lost, so that another may have run as well.
  [[nodiscard]] bool complete();

 private:
  bool release(bool done);

  Store& store_;
  const Key key_;
  const std::optional<Duration> period_;
  Lease lease_;
  std::optional<Instant> acquired_at_;
  Instant done_at_{};
  Duration restart_wait_{};
};

}  // namespace millrace::govern
