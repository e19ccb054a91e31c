#include "sink/mysql/catalog.hpp"

#include <algorithm>
#include <set>

#include "mysql/quote.hpp"
#include "sink/mysql/zones.hpp"
#include "sys/text.hpp"

namespace millrace::sink::my {
namespace {

using changes::TableName;
using Kinships = std::map<TableName, Kinship>;

bool has(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

std::vector<Shape::Column> read_columns(Link& link, const std::string& table) {
  std::vector<Shape::Column> columns;
  for (const mysql::Row& row : link.query("SHOW FULL COLUMNS FROM " + table)) {
    const std::string collation = row[2].value_or("");
    const std::string extra = sys::to_lower(row[6].value_or(""));
    columns.push_back({.name = row[0].value_or(""),
                       .type = row[1].value_or(""),
                       .charset = collation.substr(0, collation.find('_')),
                       .is_nullable = row[3] == "YES",
                       .is_generated = has(extra, "virtual generated") || has(extra, "stored generated"),
                       .updates_itself = has(extra, "on update"),
                       .is_stored = has(extra, "stored generated")});
  }
  return columns;
}

std::vector<Shape::UniqueKey> read_unique_keys(Link& link, const std::string& table) {
  std::vector<Shape::UniqueKey> keys;
  for (const mysql::Row& row : link.query("SHOW INDEX FROM " + table)) {
    if (row[1] != "0") continue;
    if (row[3] == "1" || keys.empty()) keys.emplace_back();
    keys.back().columns.push_back(row[4].value_or(""));
    if (!row[7]) keys.back().whole_columns.push_back(row[4].value_or(""));
  }
  return keys;
}

// Two plain queries, since MariaDB is slow to join these views.
std::vector<ForeignKey> read_foreign_keys(Link& link) {
  constexpr std::string_view others = "NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema')";
  std::set<mysql::Row> cascading;
  const auto constraints =
      link.query(fmt::format("SELECT constraint_schema, table_name, constraint_name, update_rule, delete_rule"
                             " FROM information_schema.referential_constraints WHERE constraint_schema {}",
                             others));
  const auto acts = [](const auto& rule) { return rule != "RESTRICT" && rule != "NO ACTION"; };
  for (const mysql::Row& row : constraints) {
    if (acts(row[3]) || acts(row[4])) cascading.insert({row[0], row[1], row[2]});
  }
  std::vector<ForeignKey> keys;
  if (constraints.empty()) return keys;
  for (const mysql::Row& row : link.query(fmt::format(
           "SELECT table_schema, table_name, constraint_name, referenced_table_schema, referenced_table_name,"
           " referenced_column_name FROM information_schema.key_column_usage"
           " WHERE table_schema {} AND referenced_table_name IS NOT NULL",
           others))) {
    const auto cell = [&](std::size_t index) { return row[index].value_or(""); };
    keys.push_back(
        {{cell(0), cell(1)}, {cell(3), cell(4)}, cell(5), cascading.contains({row[0], row[1], row[2]})});
  }
  return keys;
}

TableName family_of(Kinships& kinships, const TableName& table) {
  TableName root = table;
  while (*kinships[root].family != root) root = *kinships[root].family;
  kinships[table].family = root;
  return root;
}

// Peels off the tables whose parents are all done. What is left is in a cycle, or below one.
void assign_depths(Kinships& kinships, const std::vector<ForeignKey>& keys) {
  std::map<TableName, std::size_t> waiting_for;
  std::multimap<TableName, TableName> children;
  for (const ForeignKey& key : keys) {
    ++waiting_for[key.child];
    children.emplace(key.parent, key.child);
  }
  std::vector<TableName> ready;
  for (auto& [name, kin] : kinships) {
    kin.is_cyclic = true;
    if (waiting_for[name] == 0) ready.push_back(name);
  }
  for (std::size_t next = 0; next < ready.size(); ++next) {
    kinships[ready[next]].is_cyclic = false;
    kinships[ready[next]].depth = next;
    for (auto [at, end] = children.equal_range(ready[next]); at != end; ++at) {
      if (--waiting_for[at->second] == 0) ready.push_back(at->second);
    }
  }
}

}  // namespace

Kinships relate_tables(const std::vector<ForeignKey>& keys, const Target::TableTest& is_replicated) {
  Kinships kinships;
  for (const ForeignKey& key : keys) {
    for (const TableName& name : {key.child, key.parent}) kinships[name].family = name;
    kinships[key.parent].referenced.push_back(key.parent_column);
    if (!is_replicated(key.child) || is_replicated(key.parent)) continue;
    kinships[key.child].has_all_parents = false;
    if (key.cascades) {
      sys::fail(
          "the filter keeps {} but not {}, whose changes cascade into it without being logged; include both",
          key.child.text(), key.parent.text());
    }
  }
  for (const ForeignKey& key : keys) {
    const TableName joined = family_of(kinships, key.parent);
    kinships[family_of(kinships, key.child)].family = joined;
  }
  for (const auto& [name, kin] : kinships) family_of(kinships, name);
  assign_depths(kinships, keys);
  return kinships;
}

std::optional<Shape> read_shape(Link& link, const TableName& name) {
  const std::string db = mysql::quote_text(name.db);
  const std::string table = mysql::quote_text(name.table);
  const auto about = link.query(fmt::format(
      "SELECT table_type, (SELECT transactions FROM information_schema.engines e WHERE e.engine = t.engine),"
      " table_schema, table_name FROM information_schema.tables t WHERE table_schema = {} AND table_name = "
      "{}",
      db, table));
  if (about.empty()) return std::nullopt;
  if (about[0][0] != "BASE TABLE" && about[0][0] != "SEQUENCE") {
    sys::fail("{} is of the kind {} on the target, which cannot take the source's rows as they are",
              name.text(), about[0][0].value_or(""));
  }
  if (const auto trigger =
          link.query_value(fmt::format("SELECT trigger_name FROM information_schema.triggers"
                                       " WHERE event_object_schema = {} AND event_object_table = {}",
                                       db, table))) {
    sys::fail("{} has the trigger {} on the target, whose effects would add to the source's; drop it there",
              name.text(), *trigger);
  }
  const std::string quoted = mysql::quote_name(name.db, name.table);
  Shape shape{read_columns(link, quoted),
              read_unique_keys(link, quoted),
              about[0][1] == "YES",
              {about[0][2].value_or(""), about[0][3].value_or("")}};
  if (std::ranges::any_of(shape.columns, &Shape::Column::is_stored)) {
    const auto definition = read_definition(link, {name.db, name.table});
    shape.generates_by_zone = definition && generates_by_zone(*definition);
  }
  return shape;
}

void Catalog::begin_stream(Target::TableTest is_replicated) {
  is_replicated_ = std::move(is_replicated);
  kinships_.reset();
  forget_tables();
}

const Binding& Catalog::bind(Link& link, const changes::DescribedTable& table, bool is_copying) {
  if (const auto known = bindings_.find(table.serial); known != bindings_.end()) return known->second;
  const std::optional<Shape> shape = read_shape(link, table.name);
  if (!shape)
    sys::fail("the target has no table {}; create it, or start a new task from a snapshot",
              table.name.text());

  Kinship kin;
  if (!is_copying) {
    check_foreign_keys(link);
    if (const auto found = kinships_->find(shape->name); found != kinships_->end()) kin = found->second;
  }
  return bindings_.try_emplace(table.serial, table, *shape, std::move(kin)).first->second;
}

void Catalog::check_foreign_keys(Link& link) {
  if (!kinships_) kinships_ = relate_tables(read_foreign_keys(link), is_replicated_);
}

void Catalog::forget_tables() { bindings_.clear(); }

// Reading all foreign keys opens every table, so a target that has none is spared it where it can be.
void Catalog::forget_after(const changes::Ddl& statement) {
  forget_tables();
  if (kinships_ && (!kinships_->empty() || has(sys::to_lower(statement.sql), "references")))
    kinships_.reset();
}

}  // namespace millrace::sink::my
