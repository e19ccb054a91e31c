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
std::string_view name_of(Switch position);

// Options as typed, by their names without the dashes. This is the form that is stored.
using PolicyWords = std::map<std::string, std::string>;

struct Policy {
  // These limit a name together with all names below it.
  std::optional<Rate> rate;
  std::uint64_t burst = 1;
  std::optional<Rate> quota;
  Window::Kind window = Window::Kind::sliding;
  std::optional<std::uint64_t> slots;
  std::optional<BreakerRule> breaker;
  Duration cool = std::chrono::seconds(30);

  // These shape each call.
  std::optional<Duration> timeout;
  std::optional<std::uint64_t> tries;
  std::optional<Duration> cache;
  Duration stale{};
  std::optional<Duration> once;
  std::optional<std::string> pick;
  std::optional<Duration> wait;

  Switch position = Switch::on;
};

struct PolicyOption {
  std::string_view name;
  std::string_view value;   // As --help calls it. Empty if it takes none.
  std::string_view leader;  // The option that it refines, if any. The two are given and replaced together.
  std::string_view help;
  void (*apply)(Policy&, std::string_view);
};

std::span<const PolicyOption> policy_options();

// Throws a UsageError.
Policy parse_policy(const PolicyWords& words);

// `weaker`, with each option that `stronger` has taken from there.
PolicyWords overlay(PolicyWords weaker, const PolicyWords& stronger);

// As options for a shell.
std::string describe(const PolicyWords& words);

struct StoredPolicy {
  PolicyWords words;
  Switch position = Switch::on;

  static StoredPolicy decode(const std::optional<Entry>& entry);

  // An empty policy is a record too, which tells one that was removed from one that was lost.
  Entry encode() const;
};

// The policy of each name in a lineage. `flags` fill the gaps of the last, which also inherits what shapes a
// call: the nearest stored value, the shortest stored timeout and the strictest switch.
std::vector<Policy> resolve(std::span<const StoredPolicy> stored, const PolicyWords& flags);

// Throws a UsageError unless `name` is UTF-8 of a sensible length. `what` is "name", "key" or the like.
void check_name(std::string_view what, std::string_view name);

// "team/api" gives "team" and "team/api". Checks the name, and drops slashes at its end.
std::vector<std::string> lineage_of(std::string_view name);

// For a message: in quotes, and on one line.
std::string in_quotes(std::string_view name);

}  // namespace millrace::govern
