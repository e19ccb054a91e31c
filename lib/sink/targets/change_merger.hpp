#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "changes/record.hpp"

namespace millrace::sink {

// What a run of changes to one table comes to, each list in the order of the key. Applied as `deleted`,
// `updated`, `inserted`, they leave what the changes would have left one by one, provided that no cascade
// hangs on them and the table has no other unique key. If it has, delete the `updated` rows too and insert
// them again.
//
// Drift shows in the counts: every row of `deleted` and `updated` must be found, and none of the others.
struct NetChanges {
  std::vector<changes::Row> deleted;    // Images that hold the key.
  std::vector<changes::Row> transient;  // Likewise: rows that came and went.
  std::vector<changes::Row> updated;    // Last images.
  std::vector<changes::Row> inserted;   // Last images.
};

// Collects the changes to one table and keeps the last image for each key. Keys compare by their bytes, and a
// change of key is a delete and an insert, so keys that a collation holds equal stay apart.
class ChangeMerger {
 public:
  explicit ChangeMerger(std::vector<std::size_t> key) : key_(std::move(key)) {}

  // Whether the change names its row by the whole key, and says all that the row holds afterwards.
  bool can_add(const changes::Record& change) const;

  // The change's values must last as long as the result of take().
  void add(const changes::Record& change);
  bool empty() const { return steps_.empty(); }

  // Leaves the set empty. Throws Rejected if the changes contradict each other, as two inserts of a key do.
  NetChanges take();

 private:
  struct Step {
    std::uint64_t prefix;  // Orders most keys without a look at the row.
    changes::Row row;
    std::uint32_t sequence;
    bool needs_row;
    bool leaves_row;
  };

  void push(changes::Row row, bool needs_row, bool leaves_row);
  int compare(changes::Row a, changes::Row b) const;

  std::vector<std::size_t> key_;
  std::vector<Step> steps_;
};

}  // namespace millrace::sink
