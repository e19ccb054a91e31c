#include "binlog/mask/copied.hpp"

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "binlog/schema/write_set.hpp"
#include "ddl/table.hpp"
#include "ddl/token_cursor.hpp"
#include "sys/error.hpp"

namespace millrace::binlog::mask {
namespace {

using schema::TableReference;
using Tokens = std::span<const ddl::Token>;

// Functions whose result shows all or part of an argument. Others, such as COUNT and LENGTH, are not copies.
constexpr std::string_view kRevealingFunctions =
    "LOWER UPPER TRIM LTRIM RTRIM CONCAT CONCAT_WS GROUP_CONCAT COALESCE IFNULL NULLIF CAST CONVERT LEFT "
    "RIGHT SUBSTR SUBSTRING SUBSTRING_INDEX REPLACE MIN MAX ANY_VALUE JSON_OBJECT JSON_ARRAY";

// A column of the written table, and the one that it gets its value from.
struct ColumnCopy {
  std::string to;
  std::string from;
  std::string qualifier;               // The table or alias before `from`, if any.
  std::vector<TableReference> tables;  // The tables that `from` may belong to.
};

// Finds the ColumnCopy of each column that an INSERT ... SELECT or an UPDATE fills from another.
class CopyFinder {
 public:
  CopyFinder(std::string_view query, const ddl::Dialect& dialect, const changes::Table& written)
      : in_(query, dialect), written_(written) {}

  std::vector<ColumnCopy> find() && {
    const bool is_update = in_.accept("UPDATE");
    if (!is_update && !in_.accept_any("INSERT REPLACE")) return {};
    while (in_.accept_any("LOW_PRIORITY HIGH_PRIORITY IGNORE INTO")) continue;
    is_update ? read_update() : read_insert();
    return std::move(copies_);
  }

 private:
  // A trigger's rows are logged under the statement that fired it.
  bool is_written(const ddl::Name& table) const { return ddl::same_name(table.table, written_.name.table); }

  // Reads one element of a list that ends at any of the words in `enders`.
  Tokens read_item(std::string_view enders) {
    const std::size_t start = in_.mark();
    while (!in_.at_item_end() && (!in_.peek().is_any(enders) || in_.previous().is("."))) in_.skip();
    return in_.since(start);
  }

  void read_update() {
    const std::vector<TableReference> tables = schema::read_references(in_, "");
    if (std::ranges::none_of(tables, [&](const TableReference& each) { return is_written(each.table); }))
      return;
    in_.expect("SET");
    do {
      const Tokens column = read_item("= :");
      while (in_.accept_any("= :")) continue;
      const Tokens value = read_item("WHERE ORDER LIMIT");
      const std::string qualifier = column.size() > 2 ? column[column.size() - 3].value : "";
      const bool is_ours = std::ranges::any_of(tables, [&](const TableReference& each) {
        return is_written(each.table) && (qualifier.empty() || each.is_called(qualifier));
      });
      if (is_ours && !column.empty()) add(column.back().value, value, tables);
    } while (in_.accept(","));
  }

  void read_insert() {
    if (!is_written(in_.qualified_name("").name)) return;
    std::vector<std::string> columns;
    if (in_.at("(") && !in_.at("( SELECT")) {
      for (in_.take(); !in_.accept(")"); in_.accept(",")) columns.push_back(in_.name());
    } else {
      for (const changes::Column& column : written_.columns) columns.push_back(column.name);
    }
    in_.accept("(");
    if (!in_.accept("SELECT")) return;
    while (in_.accept_any("ALL DISTINCT STRAIGHT_JOIN SQL_NO_CACHE")) continue;
    std::vector<Tokens> items;
    do {
      items.push_back(read_item("FROM"));
    } while (in_.accept(","));
    if (!in_.accept("FROM")) return;
    const std::vector<TableReference> tables = schema::read_references(in_, "");
    const auto is_star = [](Tokens item) { return !item.empty() && item.back().is("*"); };
    if (const auto star = std::ranges::find_if(items, is_star); star != items.end()) {
      // The other table's definition may be unknown, so its columns are assumed to have the same names.
      const std::string qualifier = star->size() > 2 ? (*star)[star->size() - 3].value : "";
      for (const std::string& column : columns) copies_.push_back({column, column, qualifier, tables});
      items.erase(star, items.end());
    }
    for (std::size_t i = 0; i < std::min(items.size(), columns.size()); ++i)
      add(columns[i], items[i], tables);
  }

  void add(const std::string& to, Tokens value, const std::vector<TableReference>& tables) {
    const bool is_call = value.size() > 1 && value[0].is_any(kRevealingFunctions) && value[1].is("(");
    const auto is_part_of_name = [](const ddl::Token& token) {
      return token.is(".") || (token.is_name() && !token.is_any("IS NOT CASE"));
    };
    if (!is_call && !std::ranges::all_of(value, is_part_of_name)) return;
    for (std::size_t i = 0; i < value.size(); ++i) {
      if (!value[i].is_name() || (i + 1 < value.size() && value[i + 1].is_any("( ."))) continue;
      copies_.push_back(
          {to, value[i].value, i > 1 && value[i - 1].is(".") ? value[i - 2].value : "", tables});
      if (!is_call) return;  // Any further name is an alias.
    }
  }

  ddl::TokenCursor in_;
  const changes::Table& written_;
  std::vector<ColumnCopy> copies_;
};

std::vector<ColumnCopy> copies_in(std::string_view query, const ddl::Dialect& dialect,
                                  const changes::Table& written) try {
  return CopyFinder(query, dialect, written).find();
} catch (const sys::Error&) {
  return {};  // The log does not give the statement's character set or sql_mode, so it may be unreadable.
}

// The log does not give the statement's default database, so those of the rules are tried too.
std::vector<changes::TableName> possible_names(const ddl::Name& table, const source::RedactionRules& rules,
                                               const changes::TableName& written) {
  if (!table.db.empty()) return {table};
  std::vector<changes::TableName> names{{written.db, table.table}};
  if (table.table == written.table) return names;
  for (const changes::TableName& example : rules.example_tables()) names.push_back({example.db, table.table});
  return names;
}

}  // namespace

void check_copied_columns(const source::RedactionRules& rules, std::string_view query,
                          const ddl::Dialect& dialect, const changes::Table& written) {
  for (const ColumnCopy& copy : copies_in(query, dialect, written)) {
    const auto is_target = [&](const changes::Column& column) {
      return ddl::same_name(column.name, copy.to);
    };
    if (std::ranges::none_of(written.columns, is_target) || rules.hides(written.name, copy.to)) continue;
    for (const TableReference& reference : copy.tables) {
      if (!copy.qualifier.empty() && !reference.is_called(copy.qualifier)) continue;
      for (const changes::TableName& from : possible_names(reference.table, rules, written.name)) {
        if (!rules.hides(from, copy.from)) continue;
        sys::fail(
            "a statement copies the hidden column {} of {} into column {} of {}, where it would be in clear; "
            "add a rule for that column, or leave its table out with --exclude",
            copy.from, from.text(), copy.to, written.name.text());
      }
    }
  }
}

}  // namespace millrace::binlog::mask
