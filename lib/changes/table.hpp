#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Tables as the stream describes them. See millrace-stream(5).
namespace millrace::changes {

// clang-format off
enum class Type : std::uint8_t {
  tinyint, smallint, mediumint, int_, bigint, bit, year, decimal, float_, double_,
  date, datetime, timestamp, time,
  char_, varchar, text, binary, varbinary, blob,
  enum_, set, json, geometry, vector,
};
// clang-format on

std::string_view type_name(Type type);
std::optional<Type> type_named(std::string_view name);

struct Column {
  std::string name;
  Type type = Type::int_;
  bool is_unsigned = false;
  bool nullable = false;
  std::uint32_t length = 0;         // Bytes of a string, bits of a BIT, digits of a DECIMAL.
  std::uint32_t scale = 0;          // Digits after the point of a DECIMAL or a time.
  std::string charset;              // The server's name for it. Only text, ENUM and SET have one.
  std::vector<std::string> labels;  // In UTF-8.

  bool operator==(const Column&) const = default;
};

struct TableName {
  std::string db;
  std::string table;

  // For messages.
  std::string text() const { return db + "." + table; }
  auto operator<=>(const TableName&) const = default;
};

struct Table {
  TableName name;
  std::vector<Column> columns;
  std::vector<std::size_t> key;  // Indexes into `columns`.
  std::string definition;        // CREATE TABLE, or empty if it is not known.
  bool is_guessed = false;       // Nothing told the columns' names, so they are @1, @2 and so on.

  bool operator==(const Table&) const = default;
};

}  // namespace millrace::changes
