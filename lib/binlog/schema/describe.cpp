#include "binlog/schema/describe.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "binlog/events/byte_reader.hpp"
#include "changes/codec/charset.hpp"
#include "ddl/schema_changes.hpp"
#include "sys/text/encoding.hpp"

namespace millrace::binlog::schema {
namespace {

using changes::Type;

std::uint32_t length_of(const ddl::Column& column) {
  if (const unsigned size = column.blob_size(); size > 0) return 0xffffffffU >> 8 * (4 - size);
  if (column.type == "uuid" || column.type == "inet6") return 16;
  if (column.type == "inet4") return 4;
  if (column.type == "float" || column.type == "double" || column.type == "year") return 0;
  if (column.type == "vector") return column.length * 4;
  return column.length * column.encoding.width();
}

// A label is not known exactly if the column's character set lacks one of its characters, since the server
// stores a question mark instead.
bool labels_are_known(const ddl::Column& column, const std::string& charset) {
  const auto& labels = column.labels;
  if (!column.labels_exact) return false;
  if (std::all_of(labels.begin(), labels.end(), ddl::is_ascii)) return true;
  if (charset.empty() || !std::all_of(labels.begin(), labels.end(), sys::is_utf8)) return false;
  if (charset == "binary") return true;
  const changes::Charset converter(charset);
  return std::all_of(labels.begin(), labels.end(), [&](const std::string& label) {
    const bool has_four_bytes =
        std::any_of(label.begin(), label.end(), [](char c) { return (c & 0xf8) == 0xf0; });
    std::string bytes;
    return converter.from_utf8(label, bytes) && (!has_four_bytes || charset != "utf8mb3");
  });
}

changes::Column stream_column(const ddl::Column& from) {
  changes::Column column;
  column.name = from.name;
  column.type = from.value_type();
  column.is_unsigned = from.is_unsigned;
  column.nullable = from.nullable;
  column.length = length_of(from);
  column.scale = column.type == Type::float_ || column.type == Type::double_ ? 0 : from.scale;
  column.charset = from.encoding.charset;
  if (labels_are_known(from, column.charset)) column.labels = from.labels;
  return column;
}

// Returns the table with the implicit columns that MariaDB adds for system versioning.
ddl::Table with_period(ddl::Table table) {
  if (!table.system_versioned) return table;
  const auto is_end = [](const ddl::Column& column) { return column.generated == ddl::Generated::row_end; };
  if (std::none_of(table.columns.begin(), table.columns.end(), is_end)) {
    ddl::Column column;
    column.type = "timestamp";
    column.nullable = false;
    column.scale = 6;
    column.name = "row_start";
    table.columns.push_back(column);
    column.name = "row_end";
    column.generated = ddl::Generated::row_end;
    table.columns.push_back(column);
  }
  const ddl::KeyPart end{std::find_if(table.columns.begin(), table.columns.end(), is_end)->name, 0, ""};
  for (ddl::Index& index : table.indexes) {
    if (index.is_unique() && std::find(index.parts.begin(), index.parts.end(), end) == index.parts.end()) {
      index.parts.push_back(end);
    }
  }
  return table;
}

// A map without character sets does not distinguish bytes from text.
Type as_text(Type type) {
  if (type == Type::binary) return Type::char_;
  return type == Type::varbinary ? Type::varchar : type == Type::blob ? Type::text : type;
}

bool omits_scale(const ColumnStorage& storage) {
  using enum ColumnStorage::Kind;
  return storage.kind == old_time || storage.kind == old_datetime || storage.kind == old_timestamp;
}

// Names the property in which the logged column differs from its definition, or returns an empty string.
std::string_view difference(const TableMap& map, std::size_t index, const ddl::Column& defined) {
  const changes::Column& logged = map.table.columns[index];
  const changes::Column wanted = stream_column(defined);
  const bool charset_is_known = !defined.is_text() || !wanted.charset.empty();
  // MariaDB logs a VECTOR as the VARBINARY that holds its floats.
  const Type type =
      wanted.type == Type::vector && logged.type != Type::vector ? Type::varbinary : wanted.type;
  if (map.has_charsets ? logged.type != type : as_text(logged.type) != as_text(type)) return "type";
  if (charset_is_known && wanted.length != 0 && logged.length != wanted.length) return "length";
  if (!omits_scale(map.storage[index]) && logged.scale != wanted.scale) return "scale";
  if (map.has_signedness && defined.is_number() && logged.is_unsigned != wanted.is_unsigned) return "sign";
  if (map.has_charsets && defined.is_text() && charset_is_known && logged.charset != wanted.charset) {
    return "character set";
  }
  if (defined.has_labels()) {
    const std::size_t count = defined.labels.size();
    const std::size_t bytes = wanted.type == Type::enum_ ? 1 + (count > 255)
                              : count > 32               ? 8
                                                         : (count + 7) / 8;
    if (map.storage[index].size != bytes) return "labels";
    if (!logged.labels.empty() && !wanted.labels.empty() && logged.labels != wanted.labels) return "labels";
  }
  if (map.is_full() && !ddl::same_name(logged.name, wanted.name)) return "name";
  // Whether a TIMESTAMP takes NULL depends on a setting that not every log records.
  return logged.nullable != wanted.nullable && wanted.type != Type::timestamp ? "nullability" : "";
}

// Whether the map's extra columns can be the server's hidden ones: MariaDB's hashes for long unique keys, or
// the expressions of MySQL's functional indexes.
bool may_be_hidden(const TableMap& map, const ddl::Table& table) {
  std::size_t hashes = 0;
  std::size_t expressions = 0;
  for (const ddl::Index& index : table.indexes) {
    hashes += index.by_digest ? 1 : 0;
    for (const ddl::KeyPart& part : index.parts) expressions += part.column.empty() ? 1 : 0;
  }
  const auto extra = std::span(map.table.columns).subspan(table.columns.size());
  const auto is_hash = [](const changes::Column& column) { return column.type == Type::bigint; };
  return extra.size() <= expressions ||
         (extra.size() <= hashes && std::all_of(extra.begin(), extra.end(), is_hash));
}

}  // namespace

ddl::Dialect dialect_of(const mysql::ServerVersion& server) {
  ddl::Dialect dialect = ddl::Dialect::of_server(server.text);
  dialect.mariadb = server.is_mariadb();
  dialect.version = server.number;
  return dialect;
}

changes::Table stream_table(const ddl::Table& table) {
  const ddl::Table whole = with_period(table);
  changes::Table stream;
  stream.name = table.name;
  stream.definition = ddl::to_sql(table);
  stream.dialect = ddl::kDialectName;
  stream.schema = std::make_shared<const ddl::Table>(table);
  for (const ddl::Column& column : whole.columns) stream.columns.push_back(stream_column(column));
  if (const ddl::Index* key = whole.key()) {
    for (const ddl::KeyPart& part : key->parts) stream.key.push_back(*whole.find_column(part.column));
  }
  return stream;
}

std::string contradiction(const TableMap& map, const ddl::Table& table) {
  const ddl::Table whole = with_period(table);
  const std::size_t logged = map.table.columns.size();
  if (logged < whole.columns.size() || !may_be_hidden(map, whole)) {
    return fmt::format("the binlog has {} columns where its definition has {}", logged, whole.columns.size());
  }
  for (std::size_t i = 0; i < whole.columns.size(); ++i) {
    const std::string_view property = difference(map, i, whole.columns[i]);
    if (property.empty()) continue;
    return fmt::format("the binlog and its definition differ in the {} of column {} ({})", property, i + 1,
                       whole.columns[i].name);
  }
  return "";
}

std::string missing_detail(const TableMap& map, const ddl::Table& table) {
  for (const ddl::Column& column : table.columns) {
    if (column.is_text() && column.encoding.charset.empty() && !map.has_charsets) {
      return fmt::format("the character set of its column {} is not known", column.name);
    }
    if (column.has_labels() &&
        (column.encoding.charset.empty() || !labels_are_known(column, column.encoding.charset))) {
      return fmt::format("the labels of its column {} are not known exactly", column.name);
    }
  }
  return "";
}

changes::Table complete(const TableMap& map, const ddl::Table& table) {
  changes::Table stream = stream_table(table);
  if (map.is_full()) {
    changes::Table full = map.table;
    full.definition = std::move(stream.definition);
    full.dialect = stream.dialect;
    full.schema = stream.schema;
    for (std::size_t i = 0; i < stream.columns.size(); ++i) {
      if (omits_scale(map.storage[i])) full.columns[i].scale = stream.columns[i].scale;
      if (stream.columns[i].type == Type::vector) full.columns[i].type = Type::vector;
    }
    return full;
  }
  for (std::size_t i = 0; i < stream.columns.size(); ++i) {
    changes::Column& column = stream.columns[i];
    const changes::Column& logged = map.table.columns[i];
    column.nullable = logged.nullable;
    column.length = logged.length;
    if (i >= table.columns.size() || !column.charset.empty()) continue;
    // An unknown character set is treated as ASCII, so that other text is written as exact bytes.
    if (table.columns[i].is_text()) column.charset = map.has_charsets ? logged.charset : "ascii";
  }
  for (std::size_t i = stream.columns.size(); i < map.table.columns.size(); ++i) {
    stream.columns.push_back(map.table.columns[i]);
    stream.columns.back().name.clear();
  }
  return stream;
}

void add_changes(changes::Ddl& record, ddl::SessionContext context, const ddl::Catalog& catalog) {
  // The filter may have rewritten the statement, and a misprinted definition never passes it.
  context.db = record.db;
  context.dialect.set_sql_mode(record.variable("sql_mode"));
  context.printed_by_server = false;
  const ddl::Statement statement = ddl::classify(record.sql, context.db, context.dialect);
  auto described = ddl::describe_changes(record, statement, context, catalog.excerpt(statement));
  // No server runs such a statement, and no reader of the stream would take its changes.
  const auto lacks_database = [](const changes::SchemaChange& change) {
    return change.name.db.empty() || change.new_name.db.empty() ||
           (change.moved && change.moved->other && change.moved->other->db.empty());
  };
  if (std::ranges::any_of(described, lacks_database)) fail_damaged("it names a table without a database");
  record.dialect = ddl::kDialectName;
  if (std::ranges::none_of(described, &changes::SchemaChange::lacks_definition))
    record.changes = std::move(described);
}

}  // namespace millrace::binlog::schema
