#include "govern/limits/policy.hpp"

#include <algorithm>

#include "govern/store/format.hpp"
#include "sys/encoding.hpp"
#include "sys/text.hpp"

namespace millrace::govern {
namespace {

using namespace std::chrono_literals;
using Text = std::string_view;

constexpr std::size_t kLongestName = 1024;
constexpr std::size_t kDeepestName = 16;
constexpr std::uint64_t kMostSlots = 10'000;
constexpr Duration kLongestTime = 24h * 3650;

Duration parse_time(Text text) {
  const Duration time = sys::parse_duration(text);
  if (time > kLongestTime) sys::fail_usage("'{}' is longer than the limit of 3650d", text);
  return time;
}

Duration parse_positive(Text text) {
  const Duration time = parse_time(text);
  if (time == 0s) sys::fail_usage("'{}' must be above zero", text);
  return time;
}

constexpr PolicyOption kOptions[] = {
    {"rate", "N/T", "", "Space calls evenly, such as 10/s",
     [](Policy& policy, Text text) { policy.rate = parse_rate(text); }},
    {"burst", "B", "rate", "Let B calls pass at once after a rest",
     [](Policy& policy, Text text) { policy.burst = sys::parse_count(text, 1); }},
    {"quota", "N/T", "", "At most N calls in any span of T",
     [](Policy& policy, Text text) { policy.quota = parse_rate(text); }},
    {"fixed", "", "quota", "Count the quota in periods aligned to UTC",
     [](Policy& policy, Text) { policy.window = Window::Kind::fixed; }},
    {"slots", "N", "", "At most N calls at a time; 1 is a lock",
     [](Policy& policy, Text text) { policy.slots = sys::parse_count(text, 1, kMostSlots); }},
    {"breaker", "N|P%/N", "", "Refuse after N failures in a row, or P% of the last N calls",
     [](Policy& policy, Text text) { policy.breaker = parse_breaker(text); }},
    {"cool", "D", "breaker", "Let one probe through the open breaker after D (30s)",
     [](Policy& policy, Text text) { policy.cool = parse_time(text); }},
    {"timeout", "D", "", "End a try's whole process tree after D",
     [](Policy& policy, Text text) { policy.timeout = parse_positive(text); }},
    {"retries", "N", "", "Try N times in all",
     [](Policy& policy, Text text) { policy.tries = std::max<std::uint64_t>(1, sys::parse_count(text)); }},
    {"cache", "TTL", "", "Reuse a good output for TTL",
     [](Policy& policy, Text text) { policy.cache = parse_time(text); }},
    {"stale", "D", "cache", "For D more, serve it if the command fails or is refused",
     [](Policy& policy, Text text) { policy.stale = parse_time(text); }},
    {"once", "PERIOD", "", "Succeed once in each period, aligned to UTC",
     [](Policy& policy, Text text) { policy.once = parse_positive(text); }},
    {"pick", "SERVICE", "", "Put a healthy member's address in $GOVERN_ADDR",
     [](Policy& policy, Text text) {
       check_name("service", text);
       policy.pick = text;
     }},
    {"wait", "D", "", "Wait at most D for a permit",
     [](Policy& policy, Text text) { policy.wait = parse_time(text); }},
};

void inherit(Policy& heir, const Policy& from) {
  if (from.timeout) heir.timeout = from.timeout;
  if (from.tries) heir.tries = from.tries;
  if (from.cache) std::tie(heir.cache, heir.stale) = std::tie(from.cache, from.stale);
  if (from.once) heir.once = from.once;
  if (from.pick) heir.pick = from.pick;
  if (from.wait) heir.wait = from.wait;
}

}  // namespace

std::string_view name_of(Switch position) {
  return position == Switch::on ? "on" : position == Switch::off ? "off" : "cached";
}

std::span<const PolicyOption> policy_options() { return kOptions; }

Policy parse_policy(const PolicyWords& words) {
  Policy policy;
  for (const auto& [name, text] : words) {
    const auto* option = std::ranges::find(kOptions, name, &PolicyOption::name);
    if (option == std::end(kOptions)) sys::fail("this release has no --{}: upgrade Millrace", escape(name));
    if (!option->leader.empty() && !words.contains(std::string(option->leader))) {
      sys::fail_usage("--{} needs --{}", name, option->leader);
    }
    try {
      option->apply(policy, text);
    } catch (const sys::UsageError& error) {
      sys::fail_usage("--{}: {}", name, error.what());
    }
  }
  return policy;
}

PolicyWords overlay(PolicyWords weaker, const PolicyWords& stronger) {
  for (const PolicyOption& option : kOptions) {
    if (stronger.contains(std::string(option.leader))) weaker.erase(std::string(option.name));
  }
  for (const auto& [name, text] : stronger) weaker[name] = text;
  return weaker;
}

std::string describe(const PolicyWords& words) {
  std::vector<std::string> parts;
  for (const PolicyOption& option : kOptions) {
    const auto word = words.find(std::string(option.name));
    if (word == words.end()) continue;
    parts.push_back("--" + word->first);
    if (!option.value.empty()) parts.push_back(sys::shell_quote(word->second));
  }
  return sys::join(parts, " ");
}

StoredPolicy StoredPolicy::decode(const std::optional<Entry>& entry) {
  StoredPolicy stored;
  for (Row& row : rows_of(entry)) {
    if (row.tag() == "switch") {
      stored.position = row.text() == name_of(Switch::cached) ? Switch::cached : Switch::off;
    } else {
      stored.words[row.tag()] = row.text();
    }
  }
  return stored;
}

Entry StoredPolicy::encode() const {
  Entry entry;
  if (position != Switch::on) append_row(entry.value, "switch", name_of(position));
  for (const auto& [name, text] : words) append_row(entry.value, name, text);
  return entry;
}

std::vector<Policy> resolve(std::span<const StoredPolicy> stored, const PolicyWords& flags) {
  Policy call = parse_policy(overlay(flags, stored.back().words));
  std::vector<Policy> policies;
  Duration shortest = Duration::max();
  for (const StoredPolicy& level : stored) {
    Policy& policy = policies.emplace_back(parse_policy(level.words));
    policy.position = level.position;
    inherit(call, policy);
    shortest = std::min(shortest, policy.timeout.value_or(shortest));
    call.position = std::max(call.position, level.position);
  }
  if (shortest != Duration::max()) call.timeout = shortest;
  policies.back() = call;
  return policies;
}

void check_name(std::string_view what, std::string_view name) {
  if (name.empty()) sys::fail_usage("the {} is empty", what);
  if (name.size() > kLongestName) sys::fail_usage("the {} is longer than {} bytes", what, kLongestName);
  if (!sys::is_utf8(name)) sys::fail_usage("the {} is not UTF-8", what);
}

std::vector<std::string> lineage_of(std::string_view name) {
  while (name.size() > 1 && name.ends_with('/')) name.remove_suffix(1);
  check_name("name", name);
  std::vector<std::string> lineage;
  for (std::size_t at = 1; at < name.size(); ++at) {
    if (name[at] == '/' && name[at - 1] != '/') lineage.emplace_back(name.substr(0, at));
  }
  lineage.emplace_back(name);
  if (lineage.size() > kDeepestName) sys::fail_usage("the name has more than {} levels", kDeepestName);
  return lineage;
}

std::string in_quotes(std::string_view name) {
  std::string text;
  sys::append_json_string(text, name);
  return text;
}

}  // namespace millrace::govern
