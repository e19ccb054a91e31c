#pragma once

#include <optional>
#include <span>

#include "changes/column_pattern.hpp"
#include "mysql/connection.hpp"
#include "sink/verify/suspects.hpp"

namespace millrace::sink::verify {

// A table on one of the two servers.
struct Side {
  mysql::Connection& connection;
  changes::TableName table;
};

// Makes a session show each value as it is stored.
void prepare(mysql::Connection& connection);

// How to read the rows of a table by key, on either server. Only their digests are kept.
class Layout {
 public:
  static constexpr std::size_t kPageSize = 5000;

  struct Page {
    Rows rows;
    std::optional<Key> last;  // In the server's order, if more rows may follow.
  };

  // Nothing if the source no longer has the table.
  static std::optional<Layout> read(const Side& source, std::span<const changes::ColumnPattern> skipped);

  bool has_key() const { return !key_.empty(); }

  // The first rows after one key and up to another.
  Page page(const Side& side, const std::optional<Key>& after, const std::optional<Key>& through) const;

  // In a table without a key, a bucket of rows stands for a row, and all buckets are returned. Rows fall in
  // buckets by their hash, so that most buckets stand still while a busy table changes.
  Rows find(const Side& side, std::span<const Key> keys) const;

  // As in id=7, name="tea".
  std::string describe(const Key& key) const;

 private:
  struct Column {
    std::string name;
    std::string type;
    std::string charset;
    bool hides_century = false;  // A YEAR(2), which prints and compares two digits.

    bool is_compared_as_number() const;
    bool is_binary() const;
    std::string key_cell() const;
    std::string exact_cells() const;
    std::string literal(const std::string& cell) const;
  };

  void choose_key(const Side& source, const std::vector<Column>& columns);
  std::string condition(const Key& key, std::string_view relation, std::string_view last_relation) const;
  void scan(const Side& side, std::string_view clauses, const std::function<void(Key, Digest)>& on_row) const;

  std::vector<Column> key_;
  std::string cells_;  // Those of the key come first.
};

}  // namespace millrace::sink::verify
