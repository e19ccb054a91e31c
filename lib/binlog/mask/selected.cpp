#include "binlog/mask/selected.hpp"

#include <algorithm>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "ddl/token_cursor.hpp"
#include "sys/error.hpp"
#include "sys/text/text.hpp"

namespace millrace::binlog::mask {
namespace {

using ddl::Name;

[[noreturn]] void refuse(const ddl::Table& created, std::string_view column, const Name& from) {
  sys::fail(
      "{} is made by CREATE TABLE ... SELECT, and may hold column {} of {} in clear; add a rule for its "
      "column, or leave it out with --exclude",
      created.name.text(), column, from.text());
}

// Counts how often each name appears in the select lists of a query. Aliases after AS and conditions are not
// counted.
std::map<std::string, int> selected_names(std::string_view sql, const ddl::Dialect& dialect) {
  std::map<std::string, int> counts;
  std::vector<bool> is_in_list{false};  // For each bracket that is open.
  for (ddl::TokenCursor in(sql, dialect); !in.at_end(); in.take()) {
    const ddl::Token& token = in.peek();
    if (token.is("(")) is_in_list.push_back(is_in_list.back());
    if (token.is(")") && is_in_list.size() > 1) is_in_list.pop_back();
    if (token.is_any("SELECT FROM")) {
      is_in_list.back() = token.is("SELECT");
    } else if (token.is_name() && is_in_list.back() && !in.previous().is("AS")) {
      ++counts[ddl::lower_case(token.value)];
    }
  }
  return counts;
}

// A column that is selected once, under its own name, is left to check_column_names().
void check_select_lists(const source::RedactionRules& rules, const ddl::Table& created,
                        const std::vector<Name>& read, const std::map<std::string, int>& selected) {
  for (const auto& [column, count] : selected) {
    if (count == 1 && created.find_column(column)) continue;
    for (const Name& from : read) {
      if (rules.hides(from, column)) refuse(created, column, from);
    }
  }
}

void check_column_names(const source::RedactionRules& rules, const ddl::Table& created,
                        const std::vector<Name>& read, const ddl::Catalog& catalog) {
  for (const Name& from : read) {
    if (!rules.applies_to(from)) continue;
    const auto table = catalog.find(from);
    for (const ddl::Column& column : created.columns) {
      const bool is_there = !table || table->find_column(column.name);
      if (is_there && rules.hides(from, column.name) && !rules.hides(created.name, column.name)) {
        refuse(created, column.name, from);
      }
    }
  }
}

}  // namespace

void check_selected(const source::RedactionRules& rules, const ddl::Table& created,
                    const LoggedStatement& statement, const ddl::SessionContext& context,
                    const ddl::Catalog& catalog) {
  const ddl::Statement query = ddl::classify(statement.typed, context.db, context.dialect);
  std::vector<Name> read = query.names(ddl::MentionRole::used);
  const bool has_own_rule = rules.names_table(created.name);
  if (query.selects && !has_own_rule) {
    check_select_lists(rules, created, read, selected_names(statement.typed, context.dialect));
  }
  // A name that the catalog lacks may be a view, over any table.
  const auto unknown = std::ranges::find_if(read, [&](const Name& name) { return !catalog.find(name); });
  if (query.selects && unknown == read.end()) return check_column_names(rules, created, read, catalog);
  const std::string cause = query.selects ? fmt::format("what {} holds", unknown->text()) : "from what";

  for (const auto& [name, entry] : catalog.tables()) read.push_back(name);
  for (const changes::TableName& name : rules.example_tables()) read.push_back(name);
  check_column_names(rules, created, read, catalog);
  // Without a BEGIN, the rows come in a transaction of their own.
  if (has_own_rule || (statement.follows_begin && !statement.made_rows)) return;
  sys::fail(
      "{} is made by CREATE TABLE ... SELECT, and the binlog does not tell {}, so it may hold hidden "
      "values in clear. Add a rule for such a column of it, or --drop-column {} if it has none, or leave "
      "it out with --exclude",
      created.name.text(), cause, sys::shell_quote(created.name.text() + ".-*"));
}

}  // namespace millrace::binlog::mask
