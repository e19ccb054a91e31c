#pragma once

#include <optional>
#include <span>

#include "mysql/connection.hpp"
#include "sink/verify/drift_detector.hpp"
#include "source/column_pattern.hpp"

namespace millrace::sink::verify {

// A table on the source or on the target, with the connection through which to read it.
struct ServerTable {
  mysql::Connection& connection;
  changes::TableName table;
};

// Sets up a session to return each value exactly as it is stored.
void prepare_session(mysql::Connection& connection);

// Reads a table's rows in key order from the source or the target, and reduces each row to a digest, so that
// --verify can compare the two servers.
class TableReader {
 public:
  static constexpr std::size_t kPageSize = 5000;

  // The digests of up to kPageSize consecutive rows. A table is compared page by page, to limit memory.
  struct Page {
    RowDigests rows;
    std::optional<RowKey> last;  // The last key in the server's order, if more rows may follow.
  };

  // Reads the table's columns and key from the source. Returns nothing if the table no longer exists.
  static std::optional<TableReader> read(const ServerTable& source,
                                         std::span<const source::ColumnPattern> skipped);

  bool has_key() const { return !key_.empty(); }

  // Returns the first page of the rows with `after` < key <= `through`.
  Page page(const ServerTable& side, const std::optional<RowKey>& after,
            const std::optional<RowKey>& through) const;

  // Returns the rows that have these keys. For a keyless table it returns all buckets instead: rows are
  // grouped by their hash, so that most buckets stay unchanged while a busy table changes.
  RowDigests find(const ServerTable& side, std::span<const RowKey> keys) const;

  // Formats a key for the report, as in id=7, name="tea".
  std::string describe(const RowKey& key) const;

 private:
  // A column to compare, with the SQL that selects it exactly.
  struct Column {
    std::string name;
    std::string type;
    std::string charset;
    bool is_two_digit_year = false;  // A YEAR(2), which prints and compares two digits.

    // Returns a value of a numeric column as a bare SQL number, and nothing for other columns.
    std::optional<std::string_view> as_number(std::string_view cell) const;
    bool is_binary() const;
    std::string key_expression() const;
    std::string exact_expressions() const;
    std::string literal(const std::string& cell) const;
  };

  void choose_key(const ServerTable& source, const std::vector<Column>& columns);
  std::string condition(const RowKey& key, std::string_view relation, std::string_view last_relation) const;
  void scan(const ServerTable& side, std::string_view clauses,
            const std::function<void(RowKey, RowDigest)>& on_row) const;

  std::vector<Column> key_;
  std::string select_list_;  // The SELECT list, with the key's columns first.
};

}  // namespace millrace::sink::verify
