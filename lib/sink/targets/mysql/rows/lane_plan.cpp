#include "sink/targets/mysql/rows/lane_plan.hpp"

#include <xxhash.h>

#include <algorithm>
#include <utility>

#include "changes/codec/json.hpp"
#include "sys/text/json_writer.hpp"
#include "sys/text/text.hpp"

namespace millrace::sink::my {
namespace {

using changes::TableName;

// The changes to one table in a batch.
struct TableLoad {
  const TableBinding* table = nullptr;
  std::size_t changes = 0;
  std::vector<std::size_t> columns;  // The columns whose hash may choose a lane.
};

std::vector<std::size_t> spreading_columns(const TableBinding& table, Order order) {
  return order == Order::key && !table.foreign_keys.group ? table.distinguishing : std::vector<std::size_t>();
}

// Whether the change has a value for this column and leaves that value unchanged.
bool keeps_value(const changes::Record& change, std::size_t column) {
  if (change.before.empty()) return !change.after[column].is_absent();
  if (change.before[column].is_absent()) return false;
  return change.after.empty() || change.after[column].is_absent() ||
         change.after[column] == change.before[column];
}

std::map<TableName, TableLoad> measure_loads(std::span<const BoundChange> changes, Order order) {
  std::map<TableName, TableLoad> loads;
  for (const BoundChange& change : changes) {
    TableLoad& load = loads[change.table->name];
    if (load.table == nullptr) load = {change.table, 0, spreading_columns(*change.table, order)};
    if (load.table != change.table) load.columns.clear();  // A new description may have moved the columns.
    ++load.changes;
    std::erase_if(load.columns, [&](std::size_t column) { return !keeps_value(*change.record, column); });
  }
  return loads;
}

std::size_t number_in(const changes::Json& json) {
  const auto number = sys::to_number<std::size_t>(json.text);
  if (!number) sys::fail("a lane's progress in millrace.notes is damaged");
  return *number;
}

}  // namespace

LanePlan LanePlan::make(std::span<const BoundChange> changes, Order order, std::size_t lanes,
                        std::string through) {
  LanePlan plan{lanes, std::move(through), {}};
  if (plan.through.empty()) return plan;
  // Tables that must share a lane, with the number of their changes.
  struct Group {
    std::size_t changes = 0;
    std::vector<TableName> tables;
  };
  std::map<TableName, Group> connected;
  std::size_t turn = 0;
  for (auto& [name, load] : measure_loads(changes, order)) {
    if (order == Order::none && !load.table->foreign_keys.group) {
      plan.routes[name].lane = std::exchange(turn, (turn + load.changes) % lanes);
      plan.routes[name].is_round_robin = true;
    } else if (load.columns.empty()) {
      Group& group = connected[load.table->foreign_keys.group.value_or(name)];
      group.changes += load.changes;
      group.tables.push_back(name);
    }
    plan.routes[name].columns = std::move(load.columns);
  }
  std::vector<Group> groups;
  for (auto& [name, group] : connected) groups.push_back(std::move(group));
  std::ranges::sort(groups, std::greater(), &Group::changes);
  std::vector<std::size_t> lane_sizes(lanes);
  for (const Group& group : groups) {
    const auto lightest = std::ranges::min_element(lane_sizes);
    *lightest += group.changes;
    for (const TableName& name : group.tables)
      plan.routes[name].lane = static_cast<std::size_t>(lightest - lane_sizes.begin());
  }
  return plan;
}

std::size_t LanePlan::assign(const BoundChange& change, std::size_t index, std::size_t count) {
  if (through.empty()) return index * lanes / count;
  const auto route = routes.find(change.table->name);
  if (route == routes.end()) return lanes;
  if (route->second.is_round_robin)
    return std::exchange(route->second.lane, (route->second.lane + 1) % lanes);
  if (route->second.columns.empty()) return route->second.lane;
  const changes::Row row = change.record->before.empty() ? change.record->after : change.record->before;
  std::uint64_t hash = 0;
  for (const std::size_t column : route->second.columns) {
    if (column >= row.size())
      sys::fail("{} has fewer columns than when its lanes began", change.table->name.text());
    hash = XXH3_64bits_withSeed(row[column].text().data(), row[column].text().size(), hash);
  }
  return hash % lanes;
}

std::string LanePlan::encode() const {
  sys::JsonWriter json;
  json.begin_object().field("lanes", lanes).field("through", through).key("routes").begin_array();
  for (const auto& [name, route] : routes) {
    json.begin_object().field("db", name.db).field("table", name.table).field("lane", route.lane);
    json.field("turns", route.is_round_robin ? 1 : 0).field("columns", route.columns).end_object();
  }
  return json.end_array().end_object().text();
}

LanePlan LanePlan::decode(std::string_view text) {
  const changes::Json json = changes::Json::parse(text);
  LanePlan plan{std::max<std::size_t>(number_in(json["lanes"]), 1), json["through"].text, {}};
  for (const changes::Json& entry : json["routes"].children) {
    Route& route = plan.routes[{entry["db"].text, entry["table"].text}];
    route.lane = number_in(entry["lane"]);
    route.is_round_robin = entry["turns"].text == "1";
    for (const changes::Json& column : entry["columns"].children) route.columns.push_back(number_in(column));
  }
  return plan;
}

}  // namespace millrace::sink::my
