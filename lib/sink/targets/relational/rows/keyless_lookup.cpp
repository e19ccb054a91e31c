#include "sink/targets/relational/rows/keyless_lookup.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <string>

#include "sys/text/text.hpp"

namespace millrace::sink::rel {
namespace {

std::span<const FieldLayout> indexed_fields(const TableLayout& table) {
  return std::span(table.fields).first(std::min(table.fields.size(), kMaxIndexColumns));
}

std::string_view digest_of(const FieldLayout& field, const DatabaseTraits& traits) {
  return traits.digest_function == nullptr ? "" : traits.digest_function(field.sql_type);
}

}  // namespace

void index_images(Database& database, const TableLayout& table) {
  if (!database.may_index(table)) return;
  std::vector<std::string> parts;
  for (const FieldLayout& field : indexed_fields(table)) {
    const std::string_view digest = digest_of(field, database.traits());
    parts.push_back(digest.empty() ? field.quoted : fmt::format("{}({})", digest, comparable(field)));
  }
  database.run(fmt::format("CREATE INDEX IF NOT EXISTS {} ON {} ({})", table.image_index_name(), table.quoted,
                           sys::join(parts, ", ")));
}

void append_image_condition(Sql& sql, const Database& database, const TableLayout& table, Row image,
                            std::uint64_t count) {
  sql.text += fmt::format(" WHERE {0} {1} (SELECT {0} FROM {2}", database.row_id(table),
                          count == 1 ? "=" : "IN", table.quoted);
  append_conditions(sql, table, table.all, image);
  for (const std::size_t i : table.all) {
    const FieldLayout& field = table.fields[i];
    const Value& value = image[i];
    const bool is_real = field.type == changes::Type::float_ || field.type == changes::Type::double_;
    // In SQL 0 equals -0, but atan2() tells them apart.
    if (is_real && sys::to_number<double>(value.text()) == 0.0)
      sql.text += fmt::format(" AND atan2({}, -1) {} 0", field.quoted, value.text()[0] == '-' ? '<' : '>');
    const std::string_view digest = digest_of(field, database.traits());
    if (digest.empty() || value.is_absent() || i >= kMaxIndexColumns) continue;
    sql.text += fmt::format(" AND {}({}) ", digest, comparable(field));
    if (value.is_null()) {
      sql.text += "IS NULL";
    } else {
      sql.text += fmt::format("= {}(", digest);
      sql.add({value, field.type});
      sql.text += ')';
    }
  }
  sql.text += fmt::format(" LIMIT {})", count);
}

}  // namespace millrace::sink::rel
