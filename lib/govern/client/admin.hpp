#pragma once

#include <functional>
#include <string>
#include <vector>

#include "govern/limits/policy.hpp"
#include "govern/limits/service.hpp"
#include "govern/limits/state.hpp"

// What is read and written in one step, with no holder: policies, settings and counters.
namespace millrace::govern {

StoredPolicy read_policy(Store& store, std::string_view name);
void change_policy(Store& store, std::string_view name, const std::function<void(StoredPolicy&)>& change);

// Forgets the breaker, counts, quota, cached outputs and period of one name. Throws if the store knows
// nothing of it.
void reset(Store& store, std::string_view name);

std::vector<Member> read_members(Store& store, const std::string& service);

struct NameStatistics {
  std::string name;
  Counters counters;
  std::size_t slots = 0;
  bool breaker_open = false;
  StoredPolicy policy;
};

// Of `prefix` and the names below it, or of all if it is empty, in the order of their names.
std::vector<NameStatistics> read_statistics(Store& store, std::string_view prefix);

}  // namespace millrace::govern
