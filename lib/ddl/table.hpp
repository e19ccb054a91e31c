#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ddl/statement.hpp"

// The shape of a table. Comments, checks, partitions and storage options are no part of it.
namespace millrace::ddl {

struct Encoding {
  std::string charset;    // Empty if it is not known. utf8 is spelled utf8mb3.
  std::string collation;  // Empty if no statement named it: the server then chose.

  // Also takes the name of a character set. The number of a collation tells nothing.
  static Encoding of_collation(std::string_view collation);

  // The most bytes that a character takes.
  std::uint32_t width() const;
  bool operator==(const Encoding&) const = default;
};

// A value as a statement gives it, before the server has converted it to the column's type.
struct Default {
  enum class Kind : std::uint8_t {
    none,
    null,
    number,        // `value` is like -1.50 or 1e3. TRUE is 1.
    text,          // `value` is the string itself.
    bytes,         // `value` holds the bytes of X'..' or B'..'.
    current_time,  // CURRENT_TIMESTAMP by any of its names. `value` is its precision, or empty.
    expression,    // `value` is SQL.
  };

  Kind kind = Kind::none;
  std::string value;

  bool operator==(const Default&) const = default;
};

enum class Generated : std::uint8_t { no, virtual_, stored, row_start, row_end };

struct Column {
  std::string name;

  // As information_schema's DATA_TYPE has it, whatever alias declared it: "int", "mediumtext", "point",
  // "uuid". MariaDB's JSON is "longtext".
  std::string type;
  bool is_unsigned = false;
  bool zerofill = false;
  bool nullable = true;

  // Characters of a CHAR or VARCHAR, bytes of a BINARY or VARBINARY, bits of a BIT, dimensions of a VECTOR,
  // digits of a DECIMAL or of a FLOAT(M,D), and the 2 of a YEAR(2). Otherwise 0.
  std::uint32_t length = 0;
  std::uint32_t scale = 0;  // Digits after the point, also of a time.
  Encoding encoding;        // Only text, ENUM and SET have one.
  std::vector<std::string> labels;
  bool labels_exact = true;  // False if the statement may have lost characters of them.

  Default default_value;
  bool on_update_now = false;
  bool auto_increment = false;
  bool invisible = false;
  bool compressed = false;
  Generated generated = Generated::no;
  std::string expression;  // What generates it, for an empty sql_mode.

  bool is_number() const;
  bool is_text() const;  // CHAR, VARCHAR or a TEXT.
  bool is_geometry() const;
  bool has_labels() const { return type == "enum" || type == "set"; }
  // YEAR(2) stores four digits and prints two.
  bool hides_century() const { return type == "year" && length == 2; }

  // The bytes that give the length of a TEXT or BLOB, from 1 (tiny) to 4 (long). 0 for other types.
  unsigned blob_size() const;

  // What the rows of a table get when this column is added: its default, or NULL, or its type's zero. It is
  // of kind `none` for a generated or AUTO_INCREMENT column.
  Default filler() const;

  bool operator==(const Column&) const = default;
};

struct KeyPart {
  std::string column;        // Empty for an expression.
  std::uint32_t prefix = 0;  // 0 for the whole value.
  std::string expression;

  bool operator==(const KeyPart&) const = default;
};

struct Index {
  enum class Kind : std::uint8_t { primary, unique, plain, fulltext, spatial };

  Kind kind = Kind::plain;
  std::string name;
  std::vector<KeyPart> parts;
  bool using_hash = false;
  bool implied = false;  // The server made it for a foreign key, and drops it once another index serves.

  bool is_unique() const { return kind == Kind::primary || kind == Kind::unique; }
  bool operator==(const Index&) const = default;
};

struct ForeignKey {
  // NO ACTION is `restrict`, and so is SET DEFAULT, as InnoDB treats it.
  enum class Action : std::uint8_t { restrict, cascade, set_null };

  std::string name;
  std::vector<std::string> columns;
  Name parent;
  std::vector<std::string> parent_columns;  // None for the primary key of a parent that is not known.
  Action on_delete = Action::restrict;
  Action on_update = Action::restrict;

  bool changes_children() const { return on_delete != Action::restrict || on_update != Action::restrict; }
  bool operator==(const ForeignKey&) const = default;
};

// MariaDB's PERIOD FOR, other than SYSTEM_TIME.
struct Period {
  std::string name;  // Empty if there is none.
  std::string start;
  std::string end;

  bool operator==(const Period&) const = default;
};

struct Table {
  Name name;
  std::vector<Column> columns;  // Invisible ones too, but not those that the server hides altogether.
  std::vector<Index> indexes;   // The unique ones first, in the server's order.
  std::vector<ForeignKey> foreign_keys;
  Encoding encoding;
  std::string engine;  // In lower case. Empty for the server's default.
  Period period;
  bool system_versioned = false;
  bool sequence = false;

  // See storage.hpp. These are no part of the shape, so to_sql() and == leave them out.
  std::optional<std::vector<std::string>> partitioned_by;
  std::vector<Name> members;

  bool is_merge() const { return engine == "merge" || engine == "mrg_myisam"; }
  std::optional<std::size_t> find_column(std::string_view column) const;

  // The primary key, or else the unique index that the server uses in its place, or null.
  const Index* key() const;

  // Whether MariaDB keeps this unique index through a hidden column that holds a hash.
  bool needs_hash_column(const Index& index) const;

  bool operator==(const Table& other) const;
};

// Names of columns and indexes are the same in any letter case.
bool same_name(std::string_view a, std::string_view b);

// A CREATE TABLE, without the database, that reads back as `table` under an empty sql_mode.
std::string to_sql(const Table& table);

// The comments with which to_sql() marks a column whose labels are not exact, and an implied index.
inline constexpr std::string_view kImpliedIndex = "made for a foreign key";
inline constexpr std::string_view kInexactLabels = "its labels are not known exactly";

}  // namespace millrace::ddl
