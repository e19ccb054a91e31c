#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "govern/limits/policy.hpp"
#include "govern/limits/service.hpp"
#include "govern/limits/state.hpp"

// What is read and written in one step, with no holder: policies, settings and counters.
namespace millrace::govern {

StoredPolicy read_policy(Store& store, std::string_view name);
void change_policy(Store& store, std::string_view name, const std::function<void(StoredPolicy&)>& change);

struct Setting {
  std::optional<std::string> value;
  std::uint64_t version = 0;  // Counts the changes. 0 before the first.
  bool operator==(const Setting&) const = default;
};

Setting read_setting(Store& store, const std::string& key);

// No value removes it. Throws if `if_version` is not the current one, for which 0 means that it is not set.
void write_setting(Store& store, const std::string& key, const std::optional<std::string>& value,
                   std::optional<std::uint64_t> if_version);

// Waits until the setting differs from `known`, and then until it has rested for `settle`, or for ten times
// that if it never rests. `sleep` lets the time pass.
Setting await_change(Store& store, const std::string& key, const Setting& known, Duration settle,
                     const std::function<void(Duration)>& sleep);

// Forgets the breaker, counts, quota, cached outputs and period of one name. Throws if the store knows
// nothing of it.
void reset(Store& store, std::string_view name);

std::vector<Member> read_members(Store& store, const std::string& service);

struct Statistics {
  std::string name;
  Counters counters;
  std::size_t slots = 0;
  bool breaker_open = false;
  StoredPolicy policy;
};

// Of `prefix` and the names below it, or of all if it is empty, in the order of their names.
std::vector<Statistics> read_statistics(Store& store, std::string_view prefix);

}  // namespace millrace::govern
