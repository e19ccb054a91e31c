#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "batch/stop.hpp"
#include "govern/client/governor.hpp"
#include "govern/limits/rate.hpp"

namespace millrace::batch {

// Holds each start back for --rate, --delay and --govern. Safe from any thread.
class StartLimiter {
 public:
  struct ReturnPermit {
    StartLimiter* limiter;  // Null for a permit that was not granted.
    void operator()(govern::Permit* permit) const;
  };

  // Leave to start one try. Without --govern it is empty.
  using StartPermit = std::unique_ptr<govern::Permit, ReturnPermit>;

  // `policy` may be empty. Throws if it names none.
  StartLimiter(std::optional<govern::Rate> rate, sys::Duration delay, const std::string& policy);

  // Nothing if `cancel` is raised first. The pass holds a refusal only if that has outlasted our running
  // jobs.
  std::optional<StartPermit> admit(const WaitableFlag& cancel);

 private:
  StartPermit acquire(const WaitableFlag& cancel);
  sys::Duration time_to_turn();
  sys::Duration reserve();

  std::optional<govern::Rate> rate_;
  std::optional<govern::Governor> governor_;
  std::mutex mutex_;
  govern::TokenBucket bucket_;

  std::mutex asking_;
  std::uint64_t granted_ = 0;  // Guarded by `asking_`.
  std::atomic<std::uint64_t> returned_ = 0;
};

using StartPermit = StartLimiter::StartPermit;

}  // namespace millrace::batch
