#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "changes/table.hpp"
#include "mysql/connection.hpp"

namespace millrace::binlog {

// How one column's values are encoded in a row image, which RowDecoder must know to read or skip them. Every
// table map gives this encoding, whatever binlog_row_metadata is.
struct ColumnStorage {
  // clang-format off
  enum class Kind : std::uint8_t {
    integer, bit, year, decimal, float_, double_,
    date, time, datetime, timestamp,
    old_time, old_datetime, old_timestamp,  // Before MySQL 5.6.4 and MariaDB 10.1.2. The event omits their scale.
    string, compressed_string,  // The bytes follow their length.
    enum_, set, json,
  };
  // clang-format on

  Kind kind = Kind::integer;
  std::uint8_t size = 0;  // The size of the value, or for a string or JSON the size of its length.
};

// A parsed TABLE_MAP event, which names the table of the rows events after it and gives the column types
// needed to decode them. The server's binlog_row_metadata decides whether it also has details such as column
// names.
struct TableMap {
  // These parts are always reliable: the table's name, the number of columns (internal ones too), and each
  // column's nullability, length, scale and type, except that text and bytes may be confused. The flags below
  // tell which other parts are.
  changes::Table table;
  std::vector<ColumnStorage> storage;
  bool has_signedness = false;
  bool has_charsets = false;  // If false, all strings are given as utf8mb4 text.

  // Whether the event holds column names, labels and the key.
  bool is_full() const { return !table.is_guessed; }
};

// Both take the event's body after its table id and flags.
changes::TableName parse_table_name(std::string_view body);
TableMap parse_table_map(std::string_view body, const mysql::ServerVersion& server);

}  // namespace millrace::binlog
