#include "ddl/table.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "ddl/partitioning.hpp"
#include "sys/text/text.hpp"

namespace millrace::ddl {
namespace {

std::string quoted_list(const std::vector<std::string>& items, std::string (*quote)(std::string_view)) {
  std::string list;
  for (const std::string& item : items) list += (list.empty() ? "" : ",") + quote(item);
  return "(" + list + ")";
}

// A column whose character set is not known would read back with the table's, which may have come later.
std::string table_encoding_sql(const Table& table) {
  return std::ranges::any_of(table.columns, &Column::lacks_charset) ? "" : to_sql(table.encoding);
}

// A server may log any name here, and use its default engine in its place.
std::string engine_sql(const std::string& engine) {
  return " ENGINE=" + (sys::is_lower_case_word(engine) ? engine : quote_name(engine));
}

std::string type_sql(const Column& column) {
  std::string sql =
      column.type + (column.has_labels() ? quoted_list(column.labels, quote_bytes) : column.size_text());
  if (column.is_unsigned) sql += " unsigned";
  if (column.zerofill) sql += " zerofill";
  if (column.compressed) sql += " COMPRESSED";
  return sql + to_sql(column.encoding);
}

// A marker comes before the real comment, since a server keeps only the last of several.
std::string comments_sql(std::string_view marker, std::string_view comment) {
  std::string sql;
  for (const std::string_view text : {marker, comment})
    sql += text.empty() ? "" : " COMMENT " + quote_string(text);
  return sql;
}

std::string options_sql(const Table& table) {
  std::string sql = (table.engine.empty() ? "" : engine_sql(table.engine)) + table_encoding_sql(table);
  for (const auto& [name, value] : table.options) sql += fmt::format(" {}={}", name, value);
  std::vector<std::string> members;
  for (const Name& member : table.members) members.push_back(qualified(member));
  if (!members.empty()) sql += " UNION=(" + sys::join(members, ", ") + ")";
  return sql + comments_sql("", table.comment) + (table.sequence ? " SEQUENCE=1" : "") +
         (table.system_versioned ? " WITH SYSTEM VERSIONING" : "") +
         (table.partitioning ? to_sql(*table.partitioning) : "");
}

}  // namespace

std::string default_sql(const Column& column) {
  const auto& [kind, value] = column.default_value;
  if (kind == Default::Kind::null) return "NULL";
  if (kind == Default::Kind::current_time) return "CURRENT_TIMESTAMP(" + value + ")";
  std::string sql = kind == Default::Kind::text ? quote_bytes(value) : value;
  if (kind == Default::Kind::bytes) {
    sql = hex_literal(value);
    // MariaDB reads only the form 0x.. as a number.
    if (column.is_number() && !value.empty()) sql = "0x" + sql.substr(2, 2 * value.size());
  }
  const bool bracketed = kind == Default::Kind::expression || column.blob_size() > 0 ||
                         column.type == "json" || column.is_geometry();
  return bracketed ? "(" + sql + ")" : sql;
}

std::string to_sql(const Encoding& encoding) {
  return (encoding.charset.empty() ? "" : " CHARACTER SET " + encoding.charset) +
         (encoding.collation.empty() ? "" : " COLLATE " + encoding.collation);
}

std::string to_sql(const Check& check) {
  return fmt::format("CONSTRAINT {} CHECK ({}){}", quote_name(check.name), check.expression,
                     check.is_enforced ? "" : " NOT ENFORCED");
}

std::string to_sql(const Column& column) {
  constexpr std::string_view kStorage[] = {"", "VIRTUAL", "STORED", "ROW START", "ROW END"};
  std::string sql = quote_name(column.name) + " " + type_sql(column);
  if (column.generated != Generated::no) {
    sql += " GENERATED ALWAYS AS " + (column.expression.empty() ? "" : "(" + column.expression + ") ");
    sql += kStorage[static_cast<std::size_t>(column.generated)];
  }
  const bool bounds_period =
      column.generated == Generated::row_start || column.generated == Generated::row_end;
  if (!column.nullable && !bounds_period) sql += " NOT NULL";
  if (column.nullable && column.type == "timestamp" && column.generated == Generated::no) sql += " NULL";
  if (column.default_value.kind != Default::Kind::none) sql += " DEFAULT " + default_sql(column);
  if (column.on_update_now) sql += fmt::format(" ON UPDATE CURRENT_TIMESTAMP({})", column.scale);
  if (column.auto_increment) sql += " AUTO_INCREMENT";
  if (column.invisible) sql += " INVISIBLE";
  if (column.srid) sql += fmt::format(" SRID {}", *column.srid);
  sql += comments_sql(column.labels_exact ? "" : kInexactLabels, column.comment);
  return column.check.empty() ? sql : sql + " CHECK (" + column.check + ")";
}

std::string to_sql(const Index& index, const Period& period) {
  constexpr std::string_view kKinds[] = {"PRIMARY ", "UNIQUE ", "", "FULLTEXT ", "SPATIAL "};
  std::vector<std::string> parts;
  for (const KeyPart& part : index.parts) {
    parts.push_back(part.column.empty() ? "(" + part.expression + ")" : quote_name(part.column));
    if (part.prefix != 0) parts.back() += fmt::format("({})", part.prefix);
    if (part.descending) parts.back() += " DESC";
  }
  if (index.without_overlaps && parts.size() >= 2) {
    parts.pop_back();
    parts.back() = quote_name(period.name) + " WITHOUT OVERLAPS";
  }
  return fmt::format("{}KEY {}({}){}{}{}{}", kKinds[static_cast<std::size_t>(index.kind)],
                     index.kind == Index::Kind::primary ? "" : quote_name(index.name) + " ",
                     sys::join(parts, ","), index.using_hash ? " USING HASH" : "",
                     index.parser.empty() ? "" : " WITH PARSER " + quote_name(index.parser),
                     comments_sql(index.implied ? kImpliedIndex : "", index.comment),
                     index.invisible ? " /*!80000 INVISIBLE */ /*M!100600 IGNORED */" : "");
}

std::string to_sql(const ForeignKey& key, std::string_view own_db) {
  const auto action = [](std::string_view event, ForeignKey::Action what) {
    if (what == ForeignKey::Action::restrict) return std::string();
    return fmt::format(" ON {} {}", event, what == ForeignKey::Action::cascade ? "CASCADE" : "SET NULL");
  };
  return fmt::format("CONSTRAINT {} FOREIGN KEY {} REFERENCES {}{}{}{}", quote_name(key.name),
                     quoted_list(key.columns, quote_name),
                     key.parent.db == own_db ? quote_name(key.parent.table) : qualified(key.parent),
                     key.parent_columns.empty() ? "" : " " + quoted_list(key.parent_columns, quote_name),
                     action("DELETE", key.on_delete), action("UPDATE", key.on_update));
}

std::string to_sql(const Table& table) {
  return "CREATE TABLE " + quote_name(table.name.table) + body_sql(table);
}

std::string body_sql(const Table& table) {
  std::vector<std::string> items;
  std::vector<std::string> period;
  for (const Column& column : table.columns) {
    items.push_back(to_sql(column));
    if (column.generated == Generated::row_start) period.insert(period.begin(), column.name);
    if (column.generated == Generated::row_end) period.push_back(column.name);
  }
  for (const Index& index : table.indexes) items.push_back(to_sql(index, table.period));
  for (const ForeignKey& key : table.foreign_keys) items.push_back(to_sql(key, table.name.db));
  for (const Check& check : table.checks) items.push_back(to_sql(check));
  if (const auto& [name, start, end] = table.period; !name.empty()) {
    items.push_back("PERIOD FOR " + quote_name(name) + " " + quoted_list({start, end}, quote_name));
  }
  if (!period.empty()) items.push_back("PERIOD FOR SYSTEM_TIME " + quoted_list(period, quote_name));
  return fmt::format(" ({}){}", sys::join(items, ", "), options_sql(table));
}

void rename_table(Table& table, const Name& to, const Dialect& server) {
  for (Check& check : table.checks) {
    if (!server.mariadb && check.name.starts_with(table.name.table + "_chk_"))
      check.name.replace(0, table.name.table.size(), to.table);
  }
  const std::string stem = table.name.table + "_ibfk_";
  for (ForeignKey& key : table.foreign_keys) {
    if (key.name.starts_with(stem)) key.name.replace(0, table.name.table.size(), to.table);
    if (key.parent == table.name) key.parent = to;
  }
  table.name = to;
}

}  // namespace millrace::ddl
