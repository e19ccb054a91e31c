#include "sink/renames.hpp"

#include <algorithm>

#include "ddl/rename.hpp"
#include "sink/dialect.hpp"
#include "sys/error.hpp"

namespace millrace::sink {
namespace {

using changes::TableName;

[[noreturn]] void fail_rule() { sys::fail_usage("write 'shop.*=copy.*' or 'shop.orders=copy.old_orders'"); }

// Takes one side of a rule from the front of `text`. A backslash makes the next character plain.
TableName take_side(std::string_view& text) {
  TableName name;
  std::string* part = &name.db;
  bool is_all = false;
  for (; !text.empty() && text[0] != '='; text.remove_prefix(1)) {
    if (text[0] == '.' && part == &name.db) {
      part = &name.table;
    } else if (text[0] == '*') {
      if (std::exchange(is_all, true) || part == &name.db) fail_rule();
    } else {
      if (text[0] == '\\' && text.size() > 1) text.remove_prefix(1);
      *part += text[0];
    }
  }
  if (name.db.empty() || is_all != name.table.empty()) fail_rule();
  return name;
}

}  // namespace

void Renames::add(const std::string& rule) {
  std::string_view rest = rule;
  const TableName from = take_side(rest);
  if (rest.empty()) fail_rule();
  rest.remove_prefix(1);
  const TableName to = take_side(rest);
  if (!rest.empty() || from.table.empty() != to.table.empty()) fail_rule();
  if (to.db == "millrace") sys::fail_usage("the database millrace holds the state of tasks");
  if (std::ranges::count(rules_, from, &Rule::from) > 0)
    sys::fail_usage("{} contradicts an earlier rule", rule);
  rules_.push_back({from, to});
  texts_.insert(std::ranges::upper_bound(texts_, rule), rule);
}

TableName Renames::apply(const TableName& name) const {
  if (const auto exact = std::ranges::find(rules_, name, &Rule::from); exact != rules_.end())
    return exact->to;
  const auto whole = std::ranges::find(rules_, TableName{name.db, ""}, &Rule::from);
  return whole == rules_.end() ? name : TableName{whole->to.db, name.table};
}

changes::Ddl Renames::apply(const changes::Ddl& statement, const changes::Start& stream) const {
  ddl::Dialect dialect = dialect_of(statement, stream);
  const ddl::NameMap map = [this](const ddl::Name& name) {
    const TableName renamed = apply({name.db, name.name});
    return ddl::Name{renamed.db, renamed.table};
  };
  ddl::Renamed renamed = ddl::rename(statement.sql, statement.db, dialect, map);
  changes::Ddl result{std::move(renamed.db), std::move(renamed.sql), {}, statement.session};
  if (!statement.exact_bytes.empty()) {
    dialect.encoding = statement.variable("character_set_client");
    result.exact_bytes = ddl::rename(statement.exact_bytes, statement.db, dialect, map).sql;
  }
  return result;
}

std::vector<TableName> Renames::sources_of(const TableName& name) const {
  std::vector<TableName> sources{name};
  for (const Rule& rule : rules_) {
    sources.push_back(rule.from.table.empty() ? TableName{rule.from.db, name.table} : rule.from);
  }
  std::erase_if(sources, [&](const TableName& source) { return apply(source) != name; });
  return sources;
}

}  // namespace millrace::sink
