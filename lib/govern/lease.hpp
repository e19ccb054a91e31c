#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

#include "govern/store.hpp"
#include "sys/supervisor.hpp"

namespace millrace::govern {

// The identity of one holder, and its proof of life: an open file, or a thread that renews its records.
class Lease {
 public:
  explicit Lease(Store& store);
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease() { stop(); }

  std::uint64_t id() const { return id_; }

  // The expiry for a holder that is written at `now`. Call it inside the update that writes the holder.
  Instant end_after(Instant now) const;

  // Call this before each update that may make it a holder. The lease is counted from here.
  void begin();

  // Renews its holders in the State records at `keys`. Only an exclusive lease can be lost.
  enum class Use { exclusive, advisory };
  void keep(std::vector<Key> keys, Use use);

  // Makes sure that the next command of `supervisor` is gone before the lease can pass on.
  void bind(sys::Supervisor& supervisor) const;

  bool lost() const;

  // Ends the renewals.
  void stop();

 private:
  void renew_until_stopped();
  bool renew();
  void give_up_at(Instant deadline);

  Store& store_;
  const std::uint64_t id_;
  const sys::UniqueFd presence_;
  Instant began_{};  // On the clock of `timer_`.
  std::vector<Key> keys_;
  sys::UniqueFd timer_;  // Readable once an exclusive lease must be given up.
  bool armed_ = false;
  std::atomic<bool> lost_ = false;

  std::mutex mutex_;
  std::condition_variable wake_;
  bool stopping_ = false;
  std::thread renewer_;
};

}  // namespace millrace::govern
