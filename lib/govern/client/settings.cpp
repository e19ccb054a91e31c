#include "govern/client/settings.hpp"

#include <utility>

#include "govern/limits/name.hpp"
#include "govern/store/rows.hpp"

namespace millrace::govern {
namespace {

using namespace std::chrono_literals;

constexpr Duration kWatchPause = 100ms;

Setting decode_setting(const std::optional<Entry>& entry) {
  Setting setting;
  for (Row& row : rows_of(entry)) {
    if (row.tag() == "version") setting.version = row.number();
    if (row.tag() == "value") setting.value = row.text();
  }
  return setting;
}

// A removed setting keeps its record, so that versions are not reused and an old copy cannot restore the
// value.
Entry encode_setting(const Setting& setting) {
  Entry entry;
  append_row(entry.value, "version", setting.version);
  if (setting.value) append_row(entry.value, "value", *setting.value);
  return entry;
}

}  // namespace

Setting read_setting(Store& store, const std::string& key) {
  check_name("key", key);
  Setting setting;
  store.update_one({RecordKind::setting, key}, [&](Transaction& transaction) {
    transaction.require_shared_if_missing();
    setting = decode_setting(transaction.entries.front());
  });
  return setting;
}

void write_setting(Store& store, const std::string& key, const std::optional<std::string>& value,
                   std::optional<std::uint64_t> if_version) {
  check_name("key", key);
  store.update_one({RecordKind::setting, key}, [&](Transaction& transaction) {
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
  // If the setting is unset both before and after, only a higher version counts as a change.
  const auto has_changed = [&] {
    try {
      const Setting before = std::exchange(latest, read_setting(store, key));
      return latest != before && (latest.value || before.value || latest.version > before.version);
    } catch (const Outage&) {
      return false;
    }
  };
  while (!has_changed()) sleep(kWatchPause);
  for (int rounds = 0; rounds < 10 && settle > 0s; ++rounds) {
    sleep(settle);
    if (!has_changed()) break;
  }
  return latest;
}

}  // namespace millrace::govern
