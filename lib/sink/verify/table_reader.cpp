#include "sink/verify/table_reader.hpp"

#include <xxhash.h>

#include <algorithm>

#include "changes/codec/charset.hpp"
#include "changes/codec/json.hpp"
#include "mysql/quote.hpp"
#include "mysql/zero_fill.hpp"
#include "sys/text/encoding.hpp"
#include "sys/text/text.hpp"

namespace millrace::sink::verify {
namespace {

constexpr std::size_t kLongestLookup = 256 << 10;
constexpr std::size_t kMostKeysInLookup = 500;
constexpr std::size_t kBuckets = 1 << 16;

// Each value is hashed separately, so that its bytes cannot be confused with the next value or with NULL.
RowDigest digest_of(mysql::RowView row, std::vector<XXH128_hash_t>& parts) {
  parts.clear();
  for (const auto& cell : row)
    parts.push_back(cell ? XXH3_128bits(cell->data(), cell->size()) : XXH128_hash_t{});
  const XXH128_hash_t whole = XXH3_128bits(parts.data(), parts.size() * sizeof parts[0]);
  return {whole.high64, whole.low64};
}

std::string hex_of(std::string_view bytes) {
  std::string digits;
  sys::append_hex(digits, bytes);
  return digits;
}

}  // namespace

void prepare_session(mysql::Connection& connection) {
  connection.execute(
      "SET character_set_results = NULL, time_zone = '+00:00', sql_mode = 'ALLOW_INVALID_DATES', "
      "sql_auto_is_null = 0, sql_select_limit = 18446744073709551615, autocommit = 1, wait_timeout = 86400");
}

std::optional<std::string_view> TableReader::Column::as_number(std::string_view cell) const {
  constexpr std::string_view kTypes[] = {"tinyint", "smallint", "mediumint", "int",  "bigint", "decimal",
                                         "float",   "double",   "bit",       "year", "enum",   "set"};
  const std::string_view number = mysql::without_zero_fill(cell);
  if (std::ranges::count(kTypes, type) == 0 || !changes::is_number(number)) return std::nullopt;
  return number;
}

bool TableReader::Column::is_binary() const { return type.ends_with("binary") || type.ends_with("blob"); }

std::string TableReader::Column::key_expression() const {
  const std::string quoted = mysql::quote_name(name);
  if (type == "float" || type == "double") return quoted + " * 1e0";  // FLOAT alone prints six digits.
  return type == "bit" || type == "enum" || type == "set" ? "CAST(" + quoted + " AS UNSIGNED)" : quoted;
}

std::string TableReader::Column::exact_expressions() const {
  const std::string quoted = mysql::quote_name(name);
  // MariaDB prints no sign before a zero.
  if (type == "float" || type == "double")
    return fmt::format("{}, ATAN2({}, -1) < 0", key_expression(), quoted);
  if (is_two_digit_year) return "YEAR(" + quoted + ")";
  return type == "enum" || type == "set" ? key_expression() + ", " + quoted : quoted;
}

std::string TableReader::Column::literal(const std::string& cell) const {
  if (const auto number = as_number(cell)) return std::string(*number);
  if (!charset.empty()) return fmt::format("_{} X'{}'", charset, hex_of(cell));
  return is_binary() ? "X'" + hex_of(cell) + "'" : mysql::quote_text(cell);
}

std::optional<TableReader> TableReader::read(const ServerTable& source,
                                             std::span<const source::ColumnPattern> skipped) {
  std::string sql =
      "SELECT column_name, data_type, character_set_name, extra, column_type FROM information_schema.columns";
  mysql::append_string(sql += " WHERE table_schema = ", source.table.db);
  mysql::append_string(sql += " AND table_name = ", source.table.table);
  const std::vector<mysql::Row> rows = source.connection.query(sql + " ORDER BY ordinal_position");
  if (rows.empty()) return std::nullopt;
  // information_schema hides the columns that the user may not read. This query fails if there are any.
  if (std::ranges::none_of(skipped, [&](const auto& pattern) { return pattern.matches_table(source.table); }))
    source.connection.query("SELECT * FROM " + mysql::quote_name(source.table.db, source.table.table) +
                            " LIMIT 0");
  std::vector<Column> columns;
  for (const mysql::Row& row : rows) {
    Column column{row[0].value_or(""), sys::to_lower(row[1].value_or("")), row[2].value_or(""),
                  row[4] == "year(2)"};
    const auto skips = [&](const source::ColumnPattern& pattern) {
      return pattern.matches_table(source.table) && pattern.matches_column(column.name);
    };
    const bool is_stored = row[3].value_or("").find("VIRTUAL") == std::string::npos;
    if (is_stored && std::ranges::none_of(skipped, skips)) columns.push_back(std::move(column));
  }
  TableReader reader;
  reader.choose_key(source, columns);
  std::vector<std::string> cells;
  for (const Column& column : reader.key_) cells.push_back(column.key_expression());
  for (const Column& column : columns) cells.push_back(column.exact_expressions());
  reader.select_list_ = cells.empty() ? "1" : sys::join(cells, ", ");
  return reader;
}

// Chooses the first unique index that has no prefixes and no nullable columns. The primary key comes first.
void TableReader::choose_key(const ServerTable& source, const std::vector<Column>& columns) {
  enum Field { non_unique = 1, index_name = 2, column_name = 4, prefix = 7, nullable = 9, method = 10 };
  const std::vector<mysql::Row> parts =
      source.connection.query("SHOW INDEX FROM " + mysql::quote_name(source.table.db, source.table.table));
  for (auto part = parts.begin(); part != parts.end(); key_.clear()) {
    bool is_usable = true;
    for (const auto& name = part->at(index_name); part != parts.end() && part->at(index_name) == name;
         ++part) {
      const auto column = std::ranges::find(columns, part->at(column_name).value_or(""), &Column::name);
      is_usable &= column != columns.end() && !column->is_two_digit_year && part->at(non_unique) == "0" &&
                   !part->at(prefix) && part->at(nullable) != "YES" && part->at(method) != "HASH";
      if (is_usable) key_.push_back(*column);
    }
    if (is_usable) return;
  }
}

// Compares column by column, because the servers use no index for (a, b) > (1, 2).
std::string TableReader::condition(const RowKey& key, std::string_view relation,
                                   std::string_view last_relation) const {
  std::string sql;
  for (std::size_t i = 0; i < key_.size(); ++i) {
    const std::string name = mysql::quote_name(key_[i].name);
    const std::string value = key_[i].literal(key[i]);
    const bool is_last = i + 1 == key_.size();
    sql += fmt::format("({} {} {}", name, is_last ? last_relation : relation, value);
    if (!is_last) sql += relation == "=" ? " AND " : fmt::format(" OR {} = {} AND ", name, value);
  }
  return sql.append(key_.size(), ')');
}

void TableReader::scan(const ServerTable& side, std::string_view clauses,
                       const std::function<void(RowKey, RowDigest)>& on_row) const {
  std::vector<XXH128_hash_t> parts;
  side.connection.query_each(fmt::format("SELECT {} FROM {} {}", select_list_,
                                         mysql::quote_name(side.table.db, side.table.table), clauses),
                             [&](mysql::RowView row) {
                               RowKey key;
                               for (const auto& cell : row.first(key_.size()))
                                 key.emplace_back(cell.value_or(""));
                               on_row(std::move(key), digest_of(row, parts));
                             });
}

TableReader::Page TableReader::page(const ServerTable& side, const std::optional<RowKey>& after,
                                    const std::optional<RowKey>& through) const {
  std::vector<std::string> order;
  for (const Column& column : key_) order.push_back(mysql::quote_name(column.name));
  const std::string clauses =
      fmt::format("WHERE {} AND {} ORDER BY {} LIMIT {}", after ? condition(*after, ">", ">") : "TRUE",
                  through ? condition(*through, "<", "<=") : "TRUE", sys::join(order, ", "), kPageSize);
  Page page;
  std::size_t count = 0;
  scan(side, clauses, [&](RowKey key, RowDigest digest) {
    if (++count == kPageSize) page.last = key;
    // A target without the unique index may hold a key twice. The zero digest then matches no source row.
    if (const auto [at, is_new] = page.rows.emplace(std::move(key), digest); !is_new) at->second = {};
  });
  return page;
}

RowDigests TableReader::find(const ServerTable& side, std::span<const RowKey> keys) const {
  RowDigests rows;
  if (!has_key()) {
    std::vector<RowDigest> sums(kBuckets);
    scan(side, "", [&](const RowKey&, RowDigest digest) {
      RowDigest& sum = sums[digest.first % kBuckets];
      sum = {sum.first + digest.first, sum.second + digest.second};
    });
    for (std::size_t i = 0; i < kBuckets; ++i) {
      if (sums[i] != RowDigest()) rows.emplace(RowKey{std::to_string(i)}, sums[i]);
    }
    return rows;
  }
  while (!keys.empty()) {
    std::string clauses = "WHERE FALSE";
    std::size_t count = 0;
    while (count < std::min(keys.size(), kMostKeysInLookup) && clauses.size() < kLongestLookup) {
      clauses += " OR " + condition(keys[count++], "=", "=");
    }
    keys = keys.subspan(count);
    RowDigests found;
    scan(side, clauses, [&](RowKey key, RowDigest digest) {
      if (const auto [at, is_new] = found.emplace(std::move(key), digest); !is_new) at->second = {};
    });
    rows.merge(found);
  }
  return rows;
}

std::string TableReader::describe(const RowKey& key) const {
  std::vector<std::string> parts;
  for (std::size_t i = 0; i < key_.size(); ++i) {
    const Column& column = key_[i];
    std::string& part = parts.emplace_back(column.name + "=");
    std::string text;
    if (const auto number = column.as_number(key[i])) {
      part += *number;
    } else if (!column.is_binary() &&
               changes::Charset(column.charset.empty() ? "ascii" : column.charset).to_utf8(key[i], text)) {
      sys::append_json_string(part, text);
    } else {
      part += "0x" + hex_of(key[i]);
    }
  }
  return sys::join(parts, ", ");
}

}  // namespace millrace::sink::verify
