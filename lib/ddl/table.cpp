#include "ddl/table.hpp"

#include <fmt/core.h>
#include <utf8proc.h>

#include <algorithm>
#include <tuple>

#include "sys/text/encoding.hpp"
#include "sys/text/text.hpp"

namespace millrace::ddl {
namespace {

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

// Takes the first character off `text`, in lower case. A byte that is no UTF-8 stands for itself.
utf8proc_int32_t take_lower(std::string_view& text) {
  const auto* bytes = reinterpret_cast<const utf8proc_uint8_t*>(text.data());
  utf8proc_int32_t character = 0;
  const auto size = utf8proc_iterate(bytes, static_cast<utf8proc_ssize_t>(text.size()), &character);
  text.remove_prefix(size > 0 ? static_cast<std::size_t>(size) : 1);
  return size > 0 ? utf8proc_tolower(character) : -bytes[0];
}

// The bytes of a key part. Types of a fixed size are rounded up to their largest.
std::size_t key_bytes(const Column& column, const KeyPart& part) {
  if (!column.is_text() && !column.type.ends_with("binary") && column.blob_size() == 0) return 8;
  return std::size_t{part.prefix != 0 ? part.prefix : column.length} * column.encoding.width();
}

std::string quoted_list(const std::vector<std::string>& items, std::string (*quote)(std::string_view)) {
  std::string list;
  for (const std::string& item : items) list += (list.empty() ? "" : ",") + quote(item);
  return "(" + list + ")";
}

std::string literal(std::string_view bytes) {
  if (sys::is_utf8(bytes)) return quote_string(bytes);
  std::string hex = "X'";
  sys::append_hex(hex, bytes);
  return hex + "'";
}

std::string encoding_sql(const Encoding& encoding) {
  return (encoding.charset.empty() ? "" : " CHARACTER SET " + encoding.charset) +
         (encoding.collation.empty() ? "" : " COLLATE " + encoding.collation);
}

// A column whose character set is not known would read back with the table's, which may have come later.
std::string table_encoding_sql(const Table& table) {
  const auto is_open = [](const Column& column) {
    return (column.is_text() || column.has_labels()) && column.encoding.charset.empty();
  };
  return std::ranges::any_of(table.columns, is_open) ? "" : encoding_sql(table.encoding);
}

std::string type_sql(const Column& column) {
  std::string sql = column.type;
  if (column.has_labels()) {
    sql += quoted_list(column.labels, literal);
  } else if (column.is_number() && column.length > 0) {
    sql += fmt::format("({},{})", column.length, column.scale);
  } else if (column.length + column.scale > 0 || sql.ends_with("char") || sql.ends_with("binary")) {
    sql += fmt::format("({})", column.length + column.scale);
  }
  if (column.is_unsigned) sql += " unsigned";
  if (column.zerofill) sql += " zerofill";
  if (column.compressed) sql += " COMPRESSED";
  return sql + encoding_sql(column.encoding);
}

std::string default_sql(const Column& column) {
  const auto& [kind, value] = column.default_value;
  if (kind == Default::Kind::null) return "NULL";
  if (kind == Default::Kind::current_time) return "CURRENT_TIMESTAMP(" + value + ")";
  std::string sql = kind == Default::Kind::text ? literal(value) : value;
  if (kind == Default::Kind::bytes) {
    sql = "X'";
    sys::append_hex(sql, value);
    sql += "'";
  }
  const bool bracketed = kind == Default::Kind::expression || column.blob_size() > 0 || column.type == "json";
  return bracketed ? "(" + sql + ")" : sql;
}

std::string column_sql(const Column& column) {
  constexpr std::string_view kStorage[] = {"", "VIRTUAL", "STORED", "ROW START", "ROW END"};
  std::string sql = quote_name(column.name) + " " + type_sql(column);
  if (column.generated != Generated::no) {
    sql += " GENERATED ALWAYS AS " + (column.expression.empty() ? "" : "(" + column.expression + ") ");
    sql += kStorage[static_cast<std::size_t>(column.generated)];
  }
  if (!column.nullable && column.generated < Generated::row_start) sql += " NOT NULL";
  if (column.nullable && column.type == "timestamp" && column.generated == Generated::no) sql += " NULL";
  if (column.default_value.kind != Default::Kind::none) sql += " DEFAULT " + default_sql(column);
  if (column.on_update_now) sql += fmt::format(" ON UPDATE CURRENT_TIMESTAMP({})", column.scale);
  if (column.auto_increment) sql += " AUTO_INCREMENT";
  if (column.invisible) sql += " INVISIBLE";
  if (!column.labels_exact) sql += " COMMENT " + quote_string(kInexactLabels);
  return sql;
}

std::string index_sql(const Index& index) {
  constexpr std::string_view kKinds[] = {"PRIMARY ", "UNIQUE ", "", "FULLTEXT ", "SPATIAL "};
  std::vector<std::string> parts;
  for (const KeyPart& part : index.parts) {
    parts.push_back(part.column.empty() ? "(" + part.expression + ")" : quote_name(part.column));
    if (part.prefix != 0) parts.back() += fmt::format("({})", part.prefix);
  }
  return fmt::format("{}KEY {}({}){}{}", kKinds[static_cast<std::size_t>(index.kind)],
                     index.kind == Index::Kind::primary ? "" : quote_name(index.name) + " ",
                     sys::join(parts, ","), index.using_hash ? " USING HASH" : "",
                     index.implied ? " COMMENT " + quote_string(kImpliedIndex) : "");
}

std::string foreign_key_sql(const ForeignKey& key, const Table& table) {
  const auto action = [](std::string_view event, ForeignKey::Action what) {
    if (what == ForeignKey::Action::restrict) return std::string();
    return fmt::format(" ON {} {}", event, what == ForeignKey::Action::cascade ? "CASCADE" : "SET NULL");
  };
  return fmt::format("CONSTRAINT {} FOREIGN KEY {} REFERENCES {}{}{}{}", quote_name(key.name),
                     quoted_list(key.columns, quote_name),
                     key.parent.db == table.name.db ? quote_name(key.parent.name) : key.parent.quoted(),
                     key.parent_columns.empty() ? "" : " " + quoted_list(key.parent_columns, quote_name),
                     action("DELETE", key.on_delete), action("UPDATE", key.on_update));
}

}  // namespace

Encoding Encoding::of_collation(std::string_view collation) {
  std::string name = sys::to_lower(collation);
  if (name.starts_with("utf8_")) name.insert(4, "mb3");
  if (sys::to_number<unsigned>(name)) return {};
  const std::size_t end = name.find('_');
  return {name.substr(0, end), end == std::string::npos ? "" : name};
}

std::uint32_t Encoding::width() const {
  if (is_one_of(charset, {"utf8mb4", "utf16", "utf16le", "utf32", "gb18030"})) return 4;
  if (is_one_of(charset, {"utf8mb3", "ujis", "eucjpms"})) return 3;
  return is_one_of(charset, {"ucs2", "big5", "sjis", "cp932", "euckr", "gb2312", "gbk"}) ? 2 : 1;
}

bool Column::is_number() const {
  return is_one_of(type, {"tinyint", "smallint", "mediumint", "int", "bigint", "decimal", "float", "double"});
}

bool Column::is_text() const { return type.ends_with("char") || type.ends_with("text"); }

bool Column::is_geometry() const {
  return type.starts_with("geometry") || type.ends_with("point") || type.ends_with("linestring") ||
         type.ends_with("polygon");
}

unsigned Column::blob_size() const {
  if (!type.ends_with("text") && !type.ends_with("blob")) return 0;
  return type.starts_with("tiny") ? 1 : type.starts_with("medium") ? 3 : type.starts_with("long") ? 4 : 2;
}

Default Column::filler() const {
  using enum Default::Kind;
  if (generated != Generated::no || auto_increment) return {};
  if (default_value.kind != none) return default_value;
  if (nullable) return {null, ""};
  if (is_number() || type == "bit" || type == "year") return {number, "0"};
  if (type == "enum") return {text, labels.front()};
  if (type == "date") return {text, "0000-00-00"};
  if (type == "time") return {text, "00:00:00"};
  if (type == "datetime" || type == "timestamp") return {text, "0000-00-00 00:00:00"};
  if (type == "json") return {text, "null"};
  if (type == "uuid" || type == "inet6") return {bytes, std::string(16, '\0')};
  if (type == "inet4") return {bytes, std::string(4, '\0')};
  return {text, ""};
}

bool Table::operator==(const Table& other) const {
  const auto shape = [](const Table& table) {
    return std::tie(table.name, table.columns, table.indexes, table.foreign_keys, table.encoding,
                    table.engine, table.period, table.system_versioned, table.sequence);
  };
  return shape(*this) == shape(other);
}

std::optional<std::size_t> Table::find_column(std::string_view column) const {
  for (std::size_t i = 0; i < columns.size(); ++i) {
    if (same_name(columns[i].name, column)) return i;
  }
  return std::nullopt;
}

const Index* Table::key() const {
  const auto identifies = [&](const KeyPart& part) {
    const auto column = find_column(part.column);
    return column && part.prefix == 0 && !columns[*column].nullable &&
           columns[*column].generated != Generated::virtual_;
  };
  for (const Index& index : indexes) {
    if (index.kind == Index::Kind::primary) return &index;
    if (!index.is_unique() || needs_hash_column(index)) continue;
    if (std::all_of(index.parts.begin(), index.parts.end(), identifies)) return &index;
  }
  return nullptr;
}

bool Table::needs_hash_column(const Index& index) const {
  if (index.kind != Index::Kind::unique || engine == "memory") return false;
  std::size_t bytes = 0;
  for (const KeyPart& part : index.parts) {
    const auto found = find_column(part.column);
    if (!found) return false;
    const Column& column = columns[*found];
    if (part.prefix == 0 && (column.blob_size() > 0 || (column.is_geometry() && column.type != "point"))) {
      return true;
    }
    bytes += key_bytes(column, part);
  }
  return index.using_hash || bytes > (engine == "myisam" ? 1000 : 3072);
}

bool same_name(std::string_view a, std::string_view b) {
  // A wide table compares each name with every other, and most are ASCII with a common start.
  std::size_t alike = 0;
  while (alike < std::min(a.size(), b.size()) && a[alike] == b[alike] && (a[alike] & 0x80) == 0) ++alike;
  a.remove_prefix(alike);
  b.remove_prefix(alike);
  while (!a.empty() && !b.empty()) {
    if (take_lower(a) != take_lower(b)) return false;
  }
  return a.empty() && b.empty();
}

std::string to_sql(const Table& table) {
  std::vector<std::string> items;
  std::vector<std::string> period;
  for (const Column& column : table.columns) {
    items.push_back(column_sql(column));
    if (column.generated == Generated::row_start) period.insert(period.begin(), column.name);
    if (column.generated == Generated::row_end) period.push_back(column.name);
  }
  for (const Index& index : table.indexes) items.push_back(index_sql(index));
  for (const ForeignKey& key : table.foreign_keys) items.push_back(foreign_key_sql(key, table));
  if (const auto& [name, start, end] = table.period; !name.empty()) {
    items.push_back("PERIOD FOR " + quote_name(name) + " " + quoted_list({start, end}, quote_name));
  }
  if (!period.empty()) items.push_back("PERIOD FOR SYSTEM_TIME " + quoted_list(period, quote_name));
  return fmt::format("CREATE TABLE {} ({}){}{}{}{}", quote_name(table.name.name), sys::join(items, ", "),
                     table.engine.empty() ? "" : " ENGINE=" + table.engine, table_encoding_sql(table),
                     table.sequence ? " SEQUENCE=1" : "",
                     table.system_versioned ? " WITH SYSTEM VERSIONING" : "");
}

}  // namespace millrace::ddl
