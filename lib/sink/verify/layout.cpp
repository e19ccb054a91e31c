#include "sink/verify/layout.hpp"

#include <xxhash.h>

#include <algorithm>

#include "changes/codec/charset.hpp"
#include "changes/codec/record_json.hpp"
#include "mysql/quote.hpp"
#include "mysql/zero_fill.hpp"
#include "sys/text/encoding.hpp"
#include "sys/text/text.hpp"

namespace millrace::sink::verify {
namespace {

constexpr std::size_t kLongestLookup = 256 << 10;
constexpr std::size_t kMostKeysInLookup = 500;
constexpr std::size_t kBuckets = 1 << 16;

// Each cell is hashed apart, so that no bytes can pass for a part of the next cell, or for NULL.
Digest digest_of(mysql::RowView row, std::vector<XXH128_hash_t>& parts) {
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

void prepare(mysql::Connection& connection) {
  connection.execute(
      "SET character_set_results = NULL, time_zone = '+00:00', sql_mode = 'ALLOW_INVALID_DATES', "
      "sql_auto_is_null = 0, sql_select_limit = 18446744073709551615, autocommit = 1, wait_timeout = 86400");
}

bool Layout::Column::is_compared_as_number() const {
  constexpr std::string_view kTypes[] = {"tinyint", "smallint", "mediumint", "int",  "bigint", "decimal",
                                         "float",   "double",   "bit",       "year", "enum",   "set"};
  return std::ranges::count(kTypes, type) > 0;
}

bool Layout::Column::is_binary() const { return type.ends_with("binary") || type.ends_with("blob"); }

std::string Layout::Column::key_cell() const {
  const std::string quoted = mysql::quote_name(name);
  if (type == "float" || type == "double") return quoted + " * 1e0";  // FLOAT alone prints six digits.
  return type == "bit" || type == "enum" || type == "set" ? "CAST(" + quoted + " AS UNSIGNED)" : quoted;
}

std::string Layout::Column::exact_cells() const {
  const std::string quoted = mysql::quote_name(name);
  // MariaDB prints no sign before a zero.
  if (type == "float" || type == "double") return fmt::format("{}, ATAN2({}, -1) < 0", key_cell(), quoted);
  if (hides_century) return "YEAR(" + quoted + ")";
  return type == "enum" || type == "set" ? key_cell() + ", " + quoted : quoted;
}

std::string Layout::Column::literal(const std::string& cell) const {
  const std::string_view number = mysql::without_zero_fill(cell);
  if (is_compared_as_number() && changes::is_number(number)) return std::string(number);
  if (!charset.empty()) return fmt::format("_{} X'{}'", charset, hex_of(cell));
  return is_binary() ? "X'" + hex_of(cell) + "'" : mysql::quote_text(cell);
}

std::optional<Layout> Layout::read(const Side& source, std::span<const changes::ColumnPattern> skipped) {
  std::string sql =
      "SELECT column_name, data_type, character_set_name, extra, column_type FROM information_schema.columns";
  mysql::append_string(sql += " WHERE table_schema = ", source.table.db);
  mysql::append_string(sql += " AND table_name = ", source.table.table);
  const std::vector<mysql::Row> rows = source.connection.query(sql + " ORDER BY ordinal_position");
  if (rows.empty()) return std::nullopt;
  std::vector<Column> columns;
  for (const mysql::Row& row : rows) {
    Column column{row[0].value_or(""), sys::to_lower(row[1].value_or("")), row[2].value_or(""),
                  row[4] == "year(2)"};
    const auto skips = [&](const changes::ColumnPattern& pattern) {
      return pattern.matches_table(source.table) && pattern.matches_column(column.name);
    };
    const bool is_stored = row[3].value_or("").find("VIRTUAL") == std::string::npos;
    if (is_stored && std::ranges::none_of(skipped, skips)) columns.push_back(std::move(column));
  }
  Layout layout;
  layout.choose_key(source, columns);
  std::vector<std::string> cells;
  for (const Column& column : layout.key_) cells.push_back(column.key_cell());
  for (const Column& column : columns) cells.push_back(column.exact_cells());
  layout.cells_ = cells.empty() ? "1" : sys::join(cells, ", ");
  return layout;
}

// The first unique index that holds whole values and no NULL. The primary key is listed first.
void Layout::choose_key(const Side& source, const std::vector<Column>& columns) {
  enum Field { non_unique = 1, index_name = 2, column_name = 4, prefix = 7, nullable = 9, method = 10 };
  const std::vector<mysql::Row> parts =
      source.connection.query("SHOW INDEX FROM " + mysql::quote_name(source.table.db, source.table.table));
  for (auto part = parts.begin(); part != parts.end(); key_.clear()) {
    bool is_usable = true;
    for (const auto& name = part->at(index_name); part != parts.end() && part->at(index_name) == name;
         ++part) {
      const auto column = std::ranges::find(columns, part->at(column_name).value_or(""), &Column::name);
      is_usable &= column != columns.end() && !column->hides_century && part->at(non_unique) == "0" &&
                   !part->at(prefix) && part->at(nullable) != "YES" && part->at(method) != "HASH";
      if (is_usable) key_.push_back(*column);
    }
    if (is_usable) return;
  }
}

// Spelled out, since the servers do not use an index for (a, b) > (1, 2).
std::string Layout::condition(const Key& key, std::string_view relation,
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

void Layout::scan(const Side& side, std::string_view clauses,
                  const std::function<void(Key, Digest)>& on_row) const {
  std::vector<XXH128_hash_t> parts;
  side.connection.query_each(fmt::format("SELECT {} FROM {} {}", cells_,
                                         mysql::quote_name(side.table.db, side.table.table), clauses),
                             [&](mysql::RowView row) {
                               Key key;
                               for (const auto& cell : row.first(key_.size()))
                                 key.emplace_back(cell.value_or(""));
                               on_row(std::move(key), digest_of(row, parts));
                             });
}

Layout::Page Layout::page(const Side& side, const std::optional<Key>& after,
                          const std::optional<Key>& through) const {
  std::vector<std::string> order;
  for (const Column& column : key_) order.push_back(mysql::quote_name(column.name));
  const std::string clauses =
      fmt::format("WHERE {} AND {} ORDER BY {} LIMIT {}", after ? condition(*after, ">", ">") : "TRUE",
                  through ? condition(*through, "<", "<=") : "TRUE", sys::join(order, ", "), kPageSize);
  Page page;
  std::size_t count = 0;
  scan(side, clauses, [&](Key key, Digest digest) {
    if (++count == kPageSize) page.last = key;
    // A target that has lost its index may hold a key twice, which no row of the source equals.
    if (const auto [at, is_new] = page.rows.emplace(std::move(key), digest); !is_new) at->second = {};
  });
  return page;
}

Rows Layout::find(const Side& side, std::span<const Key> keys) const {
  Rows rows;
  if (!has_key()) {
    std::vector<Digest> sums(kBuckets);
    scan(side, "", [&](const Key&, Digest digest) {
      Digest& sum = sums[digest.first % kBuckets];
      sum = {sum.first + digest.first, sum.second + digest.second};
    });
    for (std::size_t i = 0; i < kBuckets; ++i) {
      if (sums[i] != Digest()) rows.emplace(Key{std::to_string(i)}, sums[i]);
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
    Rows found;
    scan(side, clauses, [&](Key key, Digest digest) {
      if (const auto [at, is_new] = found.emplace(std::move(key), digest); !is_new) at->second = {};
    });
    rows.merge(found);
  }
  return rows;
}

std::string Layout::describe(const Key& key) const {
  std::vector<std::string> parts;
  for (std::size_t i = 0; i < key_.size(); ++i) {
    const Column& column = key_[i];
    std::string& part = parts.emplace_back(column.name + "=");
    std::string text;
    const std::string_view number = mysql::without_zero_fill(key[i]);
    if (column.is_compared_as_number() && changes::is_number(number)) {
      part += number;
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
