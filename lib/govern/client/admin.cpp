#include "govern/client/admin.hpp"

#include <algorithm>
#include <set>

#include "govern/client/cache_records.hpp"
#include "govern/store/format.hpp"

namespace millrace::govern {
namespace {

using namespace std::chrono_literals;

constexpr Duration kWatchPause = 100ms;

// The copy cannot tell what does not exist from what this host has never asked for.
void require_known(const Transaction& transaction) {
  if (!transaction.entries.front()) transaction.require_shared();
}

Setting decode_setting(const std::optional<Entry>& entry) {
  Setting setting;
  for (Row& row : rows_of(entry)) {
    if (row.tag() == "version") setting.version = row.number();
    if (row.tag() == "value") setting.value = row.text();
  }
  return setting;
}

// A setting that was removed keeps its record, so that no old version matches again and no old copy brings it
// back.
Entry encode_setting(const Setting& setting) {
  Entry entry;
  append_row(entry.value, "version", setting.version);
  if (setting.value) append_row(entry.value, "value", *setting.value);
  return entry;
}

}  // namespace

StoredPolicy read_policy(Store& store, std::string_view name) {
  StoredPolicy policy;
  store.update_one({Kind::policy, lineage_of(name).back()}, [&](Transaction& transaction) {
    require_known(transaction);
    policy = StoredPolicy::decode(transaction.entries.front());
  });
  return policy;
}

void change_policy(Store& store, std::string_view name, const std::function<void(StoredPolicy&)>& change) {
  store.update_one({Kind::policy, lineage_of(name).back()}, [&](Transaction& transaction) {
    transaction.require_shared();
    StoredPolicy policy = StoredPolicy::decode(transaction.entries.front());
    change(policy);
    transaction.entries.front() = policy.encode();
  });
}

Setting read_setting(Store& store, const std::string& key) {
  check_name("key", key);
  Setting setting;
  store.update_one({Kind::setting, key}, [&](Transaction& transaction) {
    require_known(transaction);
    setting = decode_setting(transaction.entries.front());
  });
  return setting;
}

void write_setting(Store& store, const std::string& key, const std::optional<std::string>& value,
                   std::optional<std::uint64_t> if_version) {
  check_name("key", key);
  store.update_one({Kind::setting, key}, [&](Transaction& transaction) {
    transaction.require_shared();
    const Setting old = decode_setting(transaction.entries.front());
    if (if_version && *if_version != old.version && (*if_version != 0 || old.value)) {
      sys::fail("{} is at version {}, not {}: read it again", in_quotes(key), old.version, *if_version);
    }
    if (value || old.value) transaction.entries.front() = encode_setting({value, old.version + 1});
  });
}

Setting await_change(Store& store, const std::string& key, const Setting& known, Duration settle,
                     const std::function<void(Duration)>& sleep) {
  Setting latest = known;
  // Versions that lapse or go back are no change to a setting that is not there.
  const auto has_moved = [&] {
    try {
      const Setting before = std::exchange(latest, read_setting(store, key));
      return latest != before && (latest.value || before.value || latest.version > before.version);
    } catch (const Outage&) {
      return false;
    }
  };
  while (!has_moved()) sleep(kWatchPause);
  for (int rounds = 0; rounds < 10 && settle > 0s; ++rounds) {
    sleep(settle);
    if (!has_moved()) break;
  }
  return latest;
}

void reset(Store& store, std::string_view name) {
  const std::string plain = lineage_of(name).back();
  const Key keys[] = {{Kind::state, plain}, {Kind::once, plain}, {Kind::policy, plain}};
  bool is_known = false;
  store.update(keys, [&](Transaction& transaction) {
    transaction.require_shared();
    is_known = std::ranges::any_of(transaction.entries, [](const auto& entry) { return entry.has_value(); });
    for (const std::size_t n : {0U, 1U}) {
      if (!transaction.entries[n]) continue;
      State state = State::decode(transaction, n);
      state.breaker = {};
      state.counters = {};
      state.window = {};
      state.done_at = {};
      state.write(transaction, n);
    }
  });
  if (!remove_outputs(store, plain) && !is_known)
    sys::fail("the store knows nothing of {}: govern stat lists the names", in_quotes(plain));
}

std::vector<Member> read_members(Store& store, const std::string& service) {
  check_name("service", service);
  std::vector<Member> members;
  store.update_one({Kind::service, service}, [&](Transaction& transaction) {
    require_known(transaction);
    const Service living = Service::decode(transaction, 0);
    members = living.members;
    // Otherwise the local copy would bring the dead back in an outage.
    transaction.entries.front() = living.encode(transaction.now);
  });
  std::ranges::sort(members, {}, &Member::address);
  return members;
}

std::vector<Statistics> read_statistics(Store& store, std::string_view prefix) {
  const std::string top = prefix.empty() ? "" : lineage_of(prefix).back();
  std::set<std::string> names;
  for (const Kind kind : {Kind::state, Kind::policy}) {
    for (std::string& name : store.list(kind)) {
      if (top.empty() || name == top || name.starts_with(top + '/')) names.insert(std::move(name));
    }
  }
  std::vector<Statistics> all;
  for (const std::string& name : names) {
    Statistics& one = all.emplace_back();
    const Key keys[] = {{Kind::state, name}, {Kind::policy, name}};
    bool is_removed = false;
    store.update(keys, [&](Transaction& transaction) {
      State state = State::decode(transaction, 0);
      state.add_lost_holders(transaction, 0);
      one = {name, state.counters, state.slots_in_use(), state.breaker.is_open(),
             StoredPolicy::decode(transaction.entries[1])};
      is_removed = !transaction.entries[0] && one.policy.encode().value.empty();
    });
    if (is_removed) all.pop_back();
  }
  return all;
}

}  // namespace millrace::govern
