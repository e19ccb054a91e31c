#pragma once

#include <deque>
#include <string>
#include <unordered_map>
#include <vector>

#include "sink/targets/mysql/rows/literal_writer.hpp"
#include "sink/targets/mysql/rows/statement_batch.hpp"

namespace millrace::sink::my {

// Merges consecutive changes to a keyless table into a count of deletes and inserts for each distinct row.
// Finding one row may scan the whole table, so a single scan finds many.
class KeylessChanges {
 public:
  explicit KeylessChanges(const TableBinding& table) : table_(table) {}

  // Whether the table has no key, and the server's bytes for a row can be predicted from the stream.
  static bool suits(const TableBinding& table);

  // The change must have a plain value for each written column, and must outlive this object.
  void add(const changes::Record& change, LiteralWriter& literals);

  // Runs the deletes, and returns the rows to insert. Throws Rejected if the target lacks a row.
  std::vector<changes::Row> erase(WatchedConnection& connection, StatementBatch& statements,
                                  LiteralWriter& literals, SessionMode mode);

 private:
  // A distinct row, with the number of its copies to delete and to insert.
  struct DistinctRow {
    std::string bytes;
    changes::Row row;
    std::uint64_t deletes = 0;
    std::uint64_t inserts = 0;
  };
  using DistinctRows = std::span<DistinctRow* const>;

  DistinctRow& distinct_row(changes::Row row, LiteralWriter& literals);
  DistinctRows erase_while_cheap(DistinctRows contents, WatchedConnection& connection,
                                 StatementBatch& statements, LiteralWriter& literals, SessionMode mode) const;
  void erase_singly(const DistinctRow& content, StatementBatch& statements, LiteralWriter& literals,
                    SessionMode mode) const;
  void erase_together(DistinctRows contents, WatchedConnection& connection, StatementBatch& statements,
                      LiteralWriter& literals, SessionMode mode) const;
  std::string row_bytes() const;
  std::string condition_for(DistinctRows contents) const;

  const TableBinding& table_;
  std::deque<DistinctRow> contents_;  // In the order of the changes.
  std::unordered_map<std::string_view, DistinctRow*> by_bytes_;
};

}  // namespace millrace::sink::my
