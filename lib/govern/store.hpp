#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "govern/rate.hpp"
#include "sys/error.hpp"
#include "sys/fd.hpp"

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

enum class Kind { policy, setting, once, state, service, cache, flight };

struct Key {
  Kind kind;
  std::string name;  // Any bytes.
};

struct Entry {
  std::string value;
  Instant expires = kNever;
  bool operator==(const Entry&) const = default;
};

struct Transaction {
  Instant now{};                                // On the store's clock, since the Unix epoch.
  std::vector<std::optional<Entry>> entries{};  // One for each key. What is changed here is written.

  // False if the holder that announced `id` is known to be gone.
  std::function<bool(std::uint64_t id)> is_present = [](std::uint64_t) { return true; };

  // Not empty if the store is down, and the entries are this host's copy. It tells what happened.
  std::string outage{};

  // For what is only right if all hosts see it.
  void require_shared() const {
    if (!outage.empty()) throw Outage(outage);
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
  virtual std::vector<std::string> list(Kind kind) = 0;

  // A store tells that a holder has died in one of two ways. Either the holder must renew its records within
  // this time, or it is present for as long as some process keeps open what announce() returned.
  virtual std::optional<Duration> lease_time() const { return std::nullopt; }
  virtual sys::UniqueFd announce(std::uint64_t /*id*/) { return {}; }

  void update_one(const Key& key, const Change& change) { update({&key, 1}, change); }
};

// The store that $GOVERN_STORE names, or else the user's own directory. Redis is not contacted until used.
std::unique_ptr<Store> open_store();

}  // namespace millrace::govern
