#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "changes/table.hpp"
#include "mysql/connection.hpp"

namespace millrace::binlog {

// How a column's values are laid out in a row image, which the event always tells.
struct ColumnStorage {
  // clang-format off
  enum class Kind : std::uint8_t {
    integer, bit, year, decimal, float_, double_,
    date, time, datetime, timestamp,
    old_time, old_datetime, old_timestamp,  // Before MySQL 5.6.4 and MariaDB 10.1.2. The event omits their scale.
    string, compressed_string,              // After a length.
    enum_, set, json,
  };
  // clang-format on

  Kind kind = Kind::integer;
  std::uint8_t size = 0;  // Bytes of the value, or of its length for a string or JSON.
};

// What a TABLE_MAP event says. How much that is depends on binlog_row_metadata.
struct TableMap {
  // Always right: the name, the count of columns, and each one's nullable, length and scale, and its type
  // but for text against bytes. Hidden columns are among them. The flags below vouch for the rest.
  changes::Table table;
  std::vector<ColumnStorage> storage;
  bool has_signedness = false;
  bool has_charsets = false;  // If not, strings are utf8mb4 char, varchar and text.

  // Names, labels and the key. If not, the table is marked as guessed.
  bool is_full() const { return !table.is_guessed; }
};

// Both take the event's body after its table id and flags.
changes::TableName parse_table_name(std::string_view body);
TableMap parse_table_map(std::string_view body, const mysql::ServerVersion& server);

}  // namespace millrace::binlog
