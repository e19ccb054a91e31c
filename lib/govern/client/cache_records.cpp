#include "govern/client/cache_records.hpp"

#include <algorithm>

#include "govern/store/rows.hpp"
#include "sys/text/digest.hpp"

namespace millrace::govern {
namespace {

constexpr Duration kExtraLifetime = std::chrono::hours(24);
constexpr std::size_t kMostPartialLengths = 64;  // Each costs a later call one lookup.

std::optional<Entry> read_entry(Store& store, const std::string& key, bool extend_expiry, Instant& now) {
  std::optional<Entry> found;
  store.update_one({RecordKind::cache, key}, [&](Transaction& transaction) {
    now = transaction.now;
    std::optional<Entry>& entry = transaction.entries.front();
    if (entry && extend_expiry && entry->expires < now + 2 * kExtraLifetime)
      entry->expires = now + 3 * kExtraLifetime;
    found = entry;
  });
  return found;
}

InputLengths decode_lengths(const std::optional<Entry>& entry) {
  InputLengths lengths;
  for (Row& row : rows_of(entry)) {
    if (row.tag() == "partial") lengths.partial.push_back(row.number());
    if (row.tag() == "whole") lengths.whole = row.number();
    if (row.tag() == "file") lengths.file = true;
    if (row.tag() == "took") lengths.took = row.time();
  }
  return lengths;
}

}  // namespace

std::string cache_key(std::string_view name, std::string_view parts) {
  return sys::digest(name) + sys::digest(parts);
}

// The value is one row, and then the output as it is.
void write_output(Store& store, const std::string& key, const CachedOutput& output, Duration ttl) {
  store.update_one({RecordKind::cache, key}, [&](Transaction& transaction) {
    Entry entry{.value = {}, .expires = transaction.now + ttl + kExtraLifetime};
    append_row(entry.value, "output", transaction.now, output.input_consumed);
    entry.value += output.bytes;
    transaction.entries.front() = std::move(entry);
  });
}

std::optional<CachedOutput> read_output(Store& store, const std::string& key, bool extend_expiry) {
  Instant now{};
  const auto entry = read_entry(store, key, extend_expiry, now);
  if (!entry) return std::nullopt;
  const std::size_t row_end = entry->value.find('\n');
  Row row(std::string_view(entry->value).substr(0, row_end));
  const Instant made = row.time();
  return CachedOutput{entry->value.substr(row_end + 1), row.number(), std::chrono::abs(now - made)};
}

void add_input_lengths(Store& store, const std::string& key, const InputLengths& more, Duration ttl) {
  store.update_one({RecordKind::cache, key}, [&](Transaction& transaction) {
    const std::optional<Entry>& old = transaction.entries.front();
    const InputLengths known = decode_lengths(old);
    std::vector<std::uint64_t> partial = more.partial;
    for (const std::uint64_t length : known.partial) {
      if (partial.size() < kMostPartialLengths && std::ranges::count(partial, length) == 0)
        partial.push_back(length);
    }
    Entry entry{.value = {},
                .expires = std::max(transaction.now + ttl + kExtraLifetime, old ? old->expires : Instant{})};
    for (const std::uint64_t length : partial) append_row(entry.value, "partial", length);
    if (const auto whole = std::max(known.whole, more.whole)) append_row(entry.value, "whole", *whole);
    if (known.file || more.file) append_row(entry.value, "file");
    append_row(entry.value, "took", more.took);
    transaction.entries.front() = std::move(entry);
  });
}

InputLengths read_input_lengths(Store& store, const std::string& key, bool extend_expiry) {
  Instant now{};
  return decode_lengths(read_entry(store, key, extend_expiry, now));
}

bool remove_outputs(Store& store, std::string_view name) {
  const std::string prefix = sys::digest(name);
  bool found = false;
  for (const std::string& key : store.list(RecordKind::cache)) {
    if (!key.starts_with(prefix)) continue;
    found = true;
    store.update_one({RecordKind::cache, key}, [](Transaction& transaction) {
      transaction.require_shared();
      transaction.entries.front().reset();
    });
  }
  return found;
}

}  // namespace millrace::govern
