#include "binlog/events/table_map.hpp"

#include <algorithm>

#include "binlog/events/byte_reader.hpp"
#include "binlog/events/collations.hpp"
#include "changes/codec/charset.hpp"
#include "ddl/limits.hpp"
#include "sys/text/encoding.hpp"

namespace millrace::binlog {
namespace {

using changes::Column;
using changes::Type;
using Kind = ColumnStorage::Kind;

constexpr std::string_view kGuessedCharset = "utf8mb4";

// Reads one column's type-specific metadata from a table map.
class ColumnReader {
 public:
  ColumnReader(ByteReader& metadata, Column& column) : in_(metadata), column_(column) {}

  ColumnStorage read(std::uint8_t code) {
    // clang-format off
    switch (code) {
      case 1: return as(Type::tinyint, Kind::integer, 1);
      case 2: return as(Type::smallint, Kind::integer, 2);
      case 9: return as(Type::mediumint, Kind::integer, 3);
      case 3: return as(Type::int_, Kind::integer, 4);
      case 8: return as(Type::bigint, Kind::integer, 8);
      case 13: return as(Type::year, Kind::year);
      case 4: in_.byte(); return as(Type::float_, Kind::float_);
      case 5: in_.byte(); return as(Type::double_, Kind::double_);
      case 246: return decimal();
      case 16: return bit();
      case 10: case 14: return as(Type::date, Kind::date);
      case 7: return as(Type::timestamp, Kind::old_timestamp);
      case 11: return as(Type::time, Kind::old_time);
      case 12: return as(Type::datetime, Kind::old_datetime);
      case 17: return temporal(Type::timestamp, Kind::timestamp);
      case 18: return temporal(Type::datetime, Kind::datetime);
      case 19: return temporal(Type::time, Kind::time);
      case 254: return fixed_string();
      case 15: return varchar(Kind::string);
      case 141: return varchar(Kind::compressed_string);
      case 252: return blob(Type::text, Kind::string);
      case 140: return blob(Type::text, Kind::compressed_string);
      case 245: return blob(Type::json, Kind::json);
      case 255: return blob(Type::geometry, Kind::string);
      case 242: return blob(Type::vector, Kind::string);
      case 20: return typed_array();
      default: sys::fail("the column type {} is not supported", code);
    }
    // clang-format on
  }

 private:
  ColumnStorage as(Type type, Kind kind, unsigned size = 0) {
    column_.type = type;
    return {kind, static_cast<std::uint8_t>(size)};
  }

  static unsigned within(unsigned value, unsigned least, unsigned most) {
    if (value < least || value > most) fail_damaged("a column's size is impossible");
    return value;
  }

  ColumnStorage decimal() {
    column_.length = within(in_.byte(), 1, 65);
    column_.scale = within(in_.byte(), 0, column_.length);
    return as(Type::decimal, Kind::decimal);
  }

  ColumnStorage bit() {
    const unsigned bits = in_.byte();
    column_.length = within(bits + 8U * in_.byte(), 1, 64);
    return as(Type::bit, Kind::bit, (column_.length + 7) / 8);
  }

  ColumnStorage temporal(Type type, Kind kind) {
    column_.scale = within(in_.byte(), 0, 6);
    return as(type, kind);
  }

  // The first byte is the real type, with two bits of a long CHAR's length folded into it.
  ColumnStorage fixed_string() {
    const unsigned type = in_.byte();
    const unsigned size = in_.byte();
    if (type == 247) return as(Type::enum_, Kind::enum_, within(size, 1, 2));
    if (type == 248) return as(Type::set, Kind::set, within(size, 1, 8));
    column_.length = size | (~type & 0x30) << 4;
    return as(Type::char_, Kind::string, column_.length > 255 ? 2 : 1);
  }

  ColumnStorage varchar(Kind kind) {
    const unsigned room = in_.u16();
    column_.length = kind == Kind::compressed_string ? within(room, 1, UINT16_MAX) - 1 : room;
    return as(Type::varchar, kind, room > 255 ? 2 : 1);
  }

  ColumnStorage blob(Type type, Kind kind) {
    const unsigned size = within(in_.byte(), 1, 4);
    if (type == Type::text) column_.length = UINT32_MAX >> (32 - 8 * size);
    return as(type, kind, size);
  }

  // The hidden column of a multi-valued index. Its elements' type and metadata follow.
  ColumnStorage typed_array() {
    const std::uint8_t element = in_.byte();
    in_.take(element == 15 ? 3 : element == 246 ? 2 : element >= 17 && element <= 19 ? 1 : 0);
    return as(Type::json, Kind::json, 4);
  }

  ByteReader& in_;
  Column& column_;
};

// Reads the optional metadata of a table map. Each of its fields lists one property for every column of some
// class, such as all numeric columns.
class OptionalMetadata {
 public:
  OptionalMetadata(TableMap& map, bool is_mariadb) : map_(map) {
    for (Column& column : map.table.columns) {
      const Type type = column.type;
      if (is_numeric(type) && type != Type::bit) numbers_.push_back(&column);
      if (is_text(type) || type == Type::vector || (is_mariadb && type == Type::geometry)) {
        strings_.push_back(&column);
      }
      if (has_labels(type)) labelled_.push_back(&column);
    }
    map.has_signedness = numbers_.empty();
    map.has_charsets = strings_.empty();
  }

  void read(std::uint8_t field, ByteReader in) {
    // clang-format off
    switch (field) {
      case 1: return read_signedness(in);
      case 2: map_.has_charsets = true; return read_usual_charset(in, strings_);
      case 3: map_.has_charsets = true; return read_charsets(in, strings_);
      case 4: return read_names(in);
      case 5: return read_labels(in, Type::set);
      case 6: return read_labels(in, Type::enum_);
      case 8: return read_key(in, false);
      case 9: return read_key(in, true);
      case 10: return read_usual_charset(in, labelled_);
      case 11: return read_charsets(in, labelled_);
      case 13: return read_dimensions(in);
      default: return;
    }
    // clang-format on
  }

 private:
  using Columns = std::vector<Column*>;

  void read_signedness(ByteReader in) {
    const std::string_view bits = in.bitmap(numbers_.size());
    for (std::size_t i = 0; i < numbers_.size(); ++i) {
      numbers_[i]->is_unsigned = numbers_[i]->type != Type::year && bit_at(bits, i ^ 7);
    }
    map_.has_signedness = true;
  }

  static void read_charsets(ByteReader in, const Columns& columns) {
    for (Column* column : columns) column->charset = charset_of_collation(in.packed());
  }

  static void read_usual_charset(ByteReader in, const Columns& columns) {
    const std::string_view usual = charset_of_collation(in.packed());
    for (Column* column : columns) column->charset = usual;
    while (!in.empty()) {
      const std::size_t index = read_index(in, columns.size());
      columns[index]->charset = charset_of_collation(in.packed());
    }
  }

  static std::size_t read_index(ByteReader& in, std::size_t count) {
    const std::uint64_t index = in.packed();
    if (index >= count) fail_damaged("it refers to a column that is not there");
    return index;
  }

  void read_names(ByteReader in) {
    for (Column& column : map_.table.columns) {
      column.name = in.packed_string();
      if (!sys::is_utf8(column.name)) fail_damaged("a column's name is not UTF-8");
    }
    map_.table.is_guessed = false;
  }

  void read_labels(ByteReader in, Type type) {
    for (Column* column : labelled_) {
      if (column->type != type) continue;
      for (std::uint64_t count = in.packed(); count > 0; --count) {
        column->labels.emplace_back(in.packed_string());
      }
    }
  }

  void read_key(ByteReader in, bool has_prefixes) {
    while (!in.empty()) {
      map_.table.key.push_back(read_index(in, map_.table.columns.size()));
      ddl::require_at_most(ddl::kMostKeyParts, map_.table.key.size(), "columns in a key");
      if (has_prefixes) in.packed();
    }
  }

  void read_dimensions(ByteReader in) {
    for (Column* column : strings_) {
      if (column->type == Type::vector) {
        column->length = static_cast<std::uint32_t>(in.packed() * sizeof(float));
      }
    }
  }

  TableMap& map_;
  Columns numbers_;
  Columns strings_;
  Columns labelled_;
};

// If any label cannot be converted to UTF-8, the column gets no labels, and its values are written as
// ordinals.
void convert_labels(Column& column) {
  const changes::Charset charset(column.charset);
  for (std::string& label : column.labels) {
    std::string text;
    if (!charset.to_utf8(label, text)) return column.labels.clear();
    label = std::move(text);
  }
}

void settle_charset(Column& column) {
  if (!is_text(column.type) && !has_labels(column.type)) return column.charset.clear();
  if (column.charset.empty()) column.charset = kGuessedCharset;
  if (has_labels(column.type)) return convert_labels(column);
  if (column.charset != "binary") return;
  column.type = column.type == Type::char_     ? Type::binary
                : column.type == Type::varchar ? Type::varbinary
                                               : Type::blob;
  column.charset.clear();
}

changes::TableName read_name(ByteReader& in) {
  changes::TableName name;
  for (std::string* part : {&name.db, &name.table}) {
    *part = in.packed_string();
    if (in.byte() != 0 || part->empty() || !sys::is_utf8(*part))
      fail_damaged("a table's name cannot be read");
  }
  return name;
}

}  // namespace

changes::TableName parse_table_name(std::string_view body) {
  ByteReader in(body);
  return read_name(in);
}

TableMap parse_table_map(std::string_view body, const mysql::ServerVersion& server) {
  ByteReader in(body);
  TableMap map;
  map.table.name = read_name(in);
  map.table.is_guessed = true;
  const std::string_view codes = in.packed_string();
  if (codes.empty()) fail_damaged("its table has no columns");
  ddl::require_at_most(ddl::kMostColumns, codes.size(), "columns");
  ByteReader metadata(in.packed_string());
  const std::string_view nullable = in.bitmap(codes.size());
  for (std::size_t i = 0; i < codes.size(); ++i) {
    Column& column = map.table.columns.emplace_back();
    column.name = fmt::format("@{}", i + 1);
    column.nullable = bit_at(nullable, i);
    map.storage.push_back(ColumnReader(metadata, column).read(static_cast<std::uint8_t>(codes[i])));
  }
  for (OptionalMetadata extras(map, server.is_mariadb()); !in.empty();) {
    const std::uint8_t field = in.byte();
    extras.read(field, ByteReader(in.packed_string()));
  }
  std::ranges::for_each(map.table.columns, settle_charset);
  return map;
}

}  // namespace millrace::binlog
