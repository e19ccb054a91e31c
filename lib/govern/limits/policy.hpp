#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "govern/limits/breaker.hpp"
#include "govern/limits/rate.hpp"
#include "govern/store/store.hpp"

namespace millrace::govern {

enum class Switch { on, cached, off };  // From the mildest to the strictest.
std::string_view name_of(Switch switch_state);

// Options as typed, by their names without the dashes. This is the form that is stored.
using PolicyOptions = std::map<std::string, std::string>;

struct Policy {
  // These limit a name together with all names below it.
  std::optional<Rate> rate;
  std::uint64_t burst = 1;
  std::optional<Rate> quota;
  QuotaWindow::Type window = QuotaWindow::Type::sliding;
  std::optional<std::uint64_t> slots;
  std::optional<BreakerRule> breaker;
  Duration cooldown = std::chrono::seconds(30);

  // These shape each call.
  std::optional<Duration> timeout;
  std::optional<std::uint64_t> tries;
  std::optional<Duration> cache;
  Duration stale{};
  std::optional<Duration> once;
  std::optional<std::string> pick;
  std::optional<Duration> wait;

  Switch switch_state = Switch::on;
};

struct PolicyOptionSpec {
  std::string_view name;
  std::string_view value;    // As --help calls it. Empty if it takes none.
  std::string_view refines;  // The option that it refines, if any. The two are given and replaced together.
  std::string_view help;
  void (*apply)(Policy&, std::string_view);
};

std::span<const PolicyOptionSpec> policy_option_specs();

// Throws a UsageError.
Policy parse_policy(const PolicyOptions& options);

// `base`, with each option that `overrides` has taken from there.
PolicyOptions overlay(PolicyOptions base, const PolicyOptions& overrides);

// As options for a shell.
std::string describe(const PolicyOptions& options);

struct StoredPolicy {
  PolicyOptions options;
  Switch switch_state = Switch::on;

  static StoredPolicy decode(const std::optional<Entry>& entry);

  // An empty policy is a record too, which tells one that was removed from one that was lost.
  Entry encode() const;
};

// The policy of each name in a lineage. `flags` fill the gaps of the last, which also inherits what shapes a
// call: the nearest stored value, the shortest stored timeout and the strictest switch.
std::vector<Policy> resolve(std::span<const StoredPolicy> stored, const PolicyOptions& flags);

}  // namespace millrace::govern
