#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "govern/store/holder_locks.hpp"
#include "govern/store/time.hpp"
#include "sys/error.hpp"
#include "sys/io/fd.hpp"

// Where processes meet: named records, a clock, and an atomic update. A store knows no mechanism.
namespace millrace::govern {

// The store cannot be used.
class StoreError : public sys::Error {
 public:
  using Error::Error;
};

// The same, for a reason that may pass by itself.
class Outage : public StoreError {
 public:
  using StoreError::StoreError;
};

enum class RecordKind { policy, setting, once, state, service, cache, cache_fill, epoch };

struct Key {
  RecordKind kind;
  std::string name;  // Any bytes.
};

struct Entry {
  std::string value;
  Instant expires = kNever;
  Instant revision{};  // Rises with each change on a server. Only stores use it.
  bool operator==(const Entry&) const = default;
};

struct Transaction {
  Instant now{};  // On the store's clock, since the Unix epoch.
  std::span<const Key> keys{};
  std::vector<std::optional<Entry>> entries{};  // One for each key. What is changed here is written.

  // False if the holder that announced `id` is known to be gone.
  std::function<bool(std::uint64_t id)> is_alive = [](std::uint64_t) { return true; };

  // A record may be lost while its holders run. A directory finds them by the locks that they took as they
  // became holders.
  std::function<std::unique_ptr<HolderLocks>(std::span<const Key>, std::uint64_t id)> lock_as_holder{};
  std::function<std::vector<std::uint64_t>(const Key&)> lock_holders{};

  // A server cannot find them. After a loss it has a grace period, in which they register again, and nobody
  // else becomes a holder.
  Instant grace_until{};
  bool in_grace() const { return now < grace_until; }

  // What is left of a grace period that began just after a restart. Lost holders are likely then, so it
  // counts against a caller's bound on waiting. Any other is a precaution, for which no free lock should be
  // refused.
  Duration restart_wait{};

  // From a server: a name that changes whenever it may have lost writes other than by a flush, when it
  // started, and the time since which it has surely lost none.
  std::string server{};
  Instant server_started{};
  std::function<Instant()> intact_since{};

  // Not empty if the store is down, and the entries are this host's copy. It tells what happened.
  std::string outage{};

  // For what is only right if all hosts see it.
  void require_shared() const {
    if (!outage.empty()) throw Outage(outage);
  }

  // For reading one record. The copy cannot tell a record that does not exist from one that this host has
  // never read.
  void require_shared_if_missing() const {
    if (!entries.front()) require_shared();
  }
};

// Safe from any thread.
class Store {
 public:
  using Change = std::function<void(Transaction&)>;

  virtual ~Store() = default;

  // Nobody else changes `keys` between the reading and the writing. `change` may be called again with newer
  // entries, and only its last call counts. If it throws, nothing is written.
  virtual void update(std::span<const Key> keys, const Change& change) = 0;

  // The names of all records of one kind, in no order.
  virtual std::vector<std::string> list(RecordKind kind) = 0;

  // A store tells that a holder has died in one of two ways. Either the holder must renew its records within
  // this time, or it is present for as long as some process keeps open what take_liveness_lock() returned.
  virtual std::optional<Duration> lease_time() const { return std::nullopt; }
  virtual sys::UniqueFd take_liveness_lock(std::uint64_t /*id*/) { return {}; }

  void update_one(const Key& key, const Change& change) { update({&key, 1}, change); }
};

// The store that $GOVERN_STORE names, or else the user's own directory. It is not contacted until used.
std::unique_ptr<Store> open_store();

}  // namespace millrace::govern
