#include "sink/targets/keyless_merger.hpp"

#include <xxhash.h>

#include <algorithm>
#include <numeric>
#include <utility>

namespace millrace::sink {

KeylessRow& KeylessMerger::find(changes::Row row) {
  if (columns_.empty()) {
    columns_.resize(row.size());
    std::iota(columns_.begin(), columns_.end(), 0);
  }
  std::size_t hash = 0;
  for (const std::size_t i : columns_) {
    const std::string_view text = row[i].text();
    hash = XXH3_64bits_withSeed(text.data(), text.size(), hash + static_cast<std::size_t>(row[i].kind()));
  }
  for (auto [at, end] = by_hash_.equal_range(hash); at != end; ++at) {
    KeylessRow& known = rows_[at->second];
    if (std::ranges::all_of(columns_, [&](std::size_t i) { return known.row[i] == row[i]; })) return known;
  }
  by_hash_.emplace(hash, rows_.size());
  return rows_.emplace_back(KeylessRow{row});
}

void KeylessMerger::add(const changes::Record& change) {
  if (!change.before.empty()) {
    KeylessRow& old = find(change.before);
    old.inserts > 0 ? --old.inserts : ++old.deletes;
  }
  if (!change.after.empty()) ++find(change.after).inserts;
}

std::vector<KeylessRow> KeylessMerger::take() {
  by_hash_ = decltype(by_hash_)();  // clear() would keep the buckets, and wipe them all on each later call.
  return std::exchange(rows_, {});
}

std::vector<changes::Row> rows_to_insert(std::span<const KeylessRow> rows) {
  std::vector<changes::Row> inserted;
  for (const KeylessRow& distinct : rows) inserted.insert(inserted.end(), distinct.inserts, distinct.row);
  return inserted;
}

}  // namespace millrace::sink
