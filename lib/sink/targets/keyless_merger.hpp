#pragma once

#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "changes/record.hpp"

namespace millrace::sink {

// The net effect of many changes on one distinct row of a table without a key: how many copies of the row to
// delete, and then to insert. The target has drifted from the source if it has fewer than `deletes` copies.
struct KeylessRow {
  changes::Row row;
  std::uint64_t deletes = 0;
  std::uint64_t inserts = 0;
};

// A KeylessMerger reduces the changes to a table without a key to one KeylessRow for each distinct row.
// Applying such changes one at a time takes quadratic time: MySQL scans the table for each of them, and
// PostgreSQL steps over every equal row that the open transaction has deleted.
class KeylessMerger {
 public:
  // Rows are equal if they have the same bytes in `columns`, or in all columns if that list is empty.
  explicit KeylessMerger(std::vector<std::size_t> columns = {}) : columns_(std::move(columns)) {}

  // The change must have those columns, and its values must stay valid while the result of take() is used.
  void add(const changes::Record& change);
  bool empty() const { return rows_.empty(); }

  // Returns the rows in the order of their first change, and starts afresh.
  std::vector<KeylessRow> take();

 private:
  KeylessRow& find(changes::Row row);

  std::vector<std::size_t> columns_;
  std::vector<KeylessRow> rows_;
  std::unordered_multimap<std::size_t, std::size_t> by_hash_;  // Indexes into `rows_`.
};

// Lists each row as many times as it is to be inserted.
std::vector<changes::Row> rows_to_insert(std::span<const KeylessRow> rows);

}  // namespace millrace::sink
