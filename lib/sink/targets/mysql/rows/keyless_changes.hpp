#pragma once

#include <deque>
#include <string>
#include <unordered_map>
#include <vector>

#include "sink/targets/mysql/rows/literal_writer.hpp"
#include "sink/targets/mysql/rows/statement_batch.hpp"

namespace millrace::sink::my {

// What a run of changes to a table without a key comes to: how many rows of each content go, and how many
// come. Finding such a row may read the whole table, so many are found in one reading.
class KeylessChanges {
 public:
  explicit KeylessChanges(const TableBinding& table) : table_(table) {}

  // Whether the table has no key, and its rows can be told by their bytes.
  static bool suits(const TableBinding& table);

  // Its images must give each written column a plain value, and outlast this object.
  void add(const changes::Record& change, LiteralWriter& literals);

  // Deletes the rows that go, and returns those to insert. Throws Rejected if the target lacks one.
  std::vector<changes::Row> erase(WatchedConnection& connection, StatementBatch& script,
                                  LiteralWriter& literals, SessionMode mode);

 private:
  struct Content {
    std::string bytes;
    changes::Row row;
    std::uint64_t going = 0;
    std::uint64_t coming = 0;
  };
  using Contents = std::span<Content* const>;

  Content& content_of(changes::Row row, LiteralWriter& literals);
  Contents erase_while_cheap(Contents contents, WatchedConnection& connection, StatementBatch& script,
                             LiteralWriter& literals, SessionMode mode) const;
  void erase_singly(const Content& content, StatementBatch& script, LiteralWriter& literals,
                    SessionMode mode) const;
  void erase_together(Contents contents, WatchedConnection& connection, StatementBatch& script,
                      LiteralWriter& literals, SessionMode mode) const;
  std::string row_bytes() const;
  std::string condition_for(Contents contents) const;

  const TableBinding& table_;
  std::deque<Content> contents_;  // In the order of the changes.
  std::unordered_map<std::string_view, Content*> by_bytes_;
};

}  // namespace millrace::sink::my
