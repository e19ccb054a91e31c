#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

#include "govern/limits/state.hpp"
#include "govern/store/store.hpp"
#include "sys/process/supervisor.hpp"

namespace millrace::govern {

// The identity of one holder, and its proof of life: an open file, or a thread that renews its records.
class Lease {
 public:
  explicit Lease(Store& store);
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease();

  std::uint64_t id() const { return id_; }

  // The expiry for a holder that is written at `now`. Call it inside the update that writes the holder.
  Instant expiry_from(Instant now) const;

  // Call this before each update that may make it a holder. The lease is counted from here.
  void begin();

  // Call this inside the update that makes it an exclusive holder at `keys`. It then counts as one even if
  // those records are lost, until unlock() or stop().
  void lock(const Transaction& transaction, std::span<const Key> keys);
  void unlock() { locks_.reset(); }

  // Renews its holders in these records, which are given as they were at the grant. Only an exclusive lease
  // can be lost.
  enum class Use { exclusive, advisory };
  struct HeldRecord {
    Key key;
    LimitState state;
  };
  void start_renewing(std::span<const HeldRecord> records, Use use);

  // Whether nobody else can have taken its place, although a record does not list it.
  bool is_valid_without_record(const Transaction& transaction) const;

  // Shows again that it is present, in case a cleaner has removed the store's files.
  void retake_liveness_lock() { liveness_lock_ = store_.take_liveness_lock(id_); }

  // Makes sure that the next command of `supervisor` is gone before the lease can pass on.
  void bind(sys::Supervisor& supervisor) const;

  bool lost() const;

  // Ends the renewals, and unlocks.
  void stop();

 private:
  void renew_until_stopped();
  bool renew();
  void set_deadline(Instant deadline);

  Store& store_;
  const std::uint64_t id_;
  sys::UniqueFd liveness_lock_;
  std::unique_ptr<HolderLocks> locks_;
  Instant began_{};  // On the clock of `timer_`.
  std::vector<Key> keys_;
  std::vector<std::vector<Holder>> granted_;  // Its own holders, for each key.
  sys::UniqueFd timer_;                       // Readable once an exclusive lease must be given up.
  bool armed_ = false;
  std::atomic<bool> lost_ = false;

  std::mutex mutex_;
  std::condition_variable wake_;
  bool stopping_ = false;
  std::thread renewer_;
};

// Tells a user at a terminal, once, why a call waits although nobody seems to hold its lock.
void explain_grace(const Transaction& transaction);

}  // namespace millrace::govern
