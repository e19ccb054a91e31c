#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "govern/client/exit_status.hpp"
#include "govern/limits/admission.hpp"
#include "govern/limits/name.hpp"
#include "govern/store/store.hpp"

namespace millrace::sys {
class Supervisor;
}

// A name's stored policy, applied in process. For each job:
//
//   Permit permit = governor.acquire([&] { return halting.load(); });
//   if (!permit) ...                          // It fails with kRefused, and permit.refusal() says why.
//   permit.bind(supervisor, command.environment);
//   supervisor.start(command);
//   const bool kept = permit.finish(supervisor.wait().succeeded() ? Outcome::succeeded : Outcome::failed);
//   if (!kept) ...                            // It fails with kLeaseLost.
namespace millrace::govern {

// Asked at least five times a second during a wait, which ends when it returns true.
using Cancelled = std::function<bool()>;

class Governor;

// For one thread at a time. It must not outlive its governor. If dropped unfinished, it is abandoned.
class Permit {
 public:
  Permit(Permit&&) noexcept;
  ~Permit();

  explicit operator bool() const { return grant_ != nullptr; }

  // Why it was not granted. Empty if the wait was cancelled.
  const std::string& refusal() const { return refusal_; }

  // The policy at the time of asking. Its `timeout`, `tries`, `cache` and `once` are the caller's to apply.
  const Policy& policy() const { return policy_; }

  // Call this just before the command starts. It ties the command's tree to the permit's slots, and adds
  // GOVERN_FENCE, GOVERN_HELD and GOVERN_ADDR to `environment` where they apply.
  void bind(sys::Supervisor& supervisor, std::vector<std::string>& environment) const;

  // For a command on another machine, which no supervisor of ours can end: the variables alone, and whether
  // the caller must end it now.
  void add_variables(std::vector<std::string>& environment) const;
  bool lease_lost() const;

  // Frees the slots and records the outcome. False if a slot's lease was lost: the tree has been ended for
  // that reason, or may have overlapped with another holder's. A store that fails now is not an error.
  [[nodiscard]] bool finish(Outcome outcome);

 private:
  friend class Governor;
  struct Grant;
  Permit();

  std::unique_ptr<Grant> grant_;
  std::string refusal_;
  Policy policy_;
};

// Safe from any thread. All its functions throw a StoreError if they need the store and it cannot be used.
class Governor {
 public:
  // `flags` apply where no policy is stored. Throws a UsageError for a bad name, flag or $GOVERN_STORE.
  explicit Governor(std::string_view name, PolicyOptions flags = {},
                    std::shared_ptr<Store> store = open_store());

  // Waits for rates, quotas and slots. An open breaker or a switch refuses at once.
  Permit acquire(const Cancelled& cancelled);

  // The policy as it is now.
  Policy policy();

  // Adds to the counters of the name and those above it, for what took no permit.
  void count(const Counters& more);

  const std::string& name() const { return hierarchy_.back(); }
  Store& store() const { return *store_; }

 private:
  friend class Permit;
  friend class Throttle;

  std::vector<Key> keys(RecordKind kind) const;
  std::vector<Key> policy_and_state_keys() const;
  std::vector<Policy> read_policies(const Transaction& transaction) const;
  std::vector<Level> read_levels(const Transaction& transaction) const;
  Decision request_permit(Permit::Grant& grant, sys::Time& since);
  Allowance request_items(std::uint64_t passed, Duration waited);
  void leave_queues(std::uint64_t id);
  bool release(Permit::Grant& grant, Outcome outcome);

  const std::vector<std::string> hierarchy_;
  const PolicyOptions flags_;
  const std::shared_ptr<Store> store_;
  const std::vector<std::uint64_t> ancestors_;

  // One thread waits in the store's queue, and the others wait here. So a wide batch has no more claim on a
  // shared pool than a narrow one.
  std::mutex queue_mutex_;
  std::optional<std::string> service_;  // What the policy last said to pick from. The turnstile guards it.
};

}  // namespace millrace::govern
