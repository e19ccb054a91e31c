#include "sink/targets/mysql/undo/undo_rules.hpp"

#include <algorithm>

#include "mysql/quote.hpp"

namespace millrace::sink::my {
namespace {

// The log holds what the accident's triggers did, and no session can switch triggers off.
void refuse_trigger(const TableBinding& table, changes::Op op) {
  const auto trigger = table.triggers.find(op);
  if (trigger == table.triggers.end()) return;
  sys::fail(
      "the undo would fire the trigger {} of {}, whose effects are no part of it; stop the table's writers, "
      "and drop the trigger until the undo is done",
      trigger->second, table.name.text());
}

void refuse_cascade(const TableBinding& table, const changes::Record& inverse) {
  changes::Record accident = inverse;
  std::swap(accident.before, accident.after);
  for (const CascadingKey& key : table.foreign_keys.cascades) {
    if (!sets_off(key, table, accident) || (accident.after.empty() && inverse.are_cascades_logged)) continue;
    sys::fail(
        "the {} of a row of {} ({}) may have cascaded to {} by the foreign key {}, and the log does not hold "
        "those rows; restore them from a backup, or leave {} out with binlog-fetch --exclude to undo the "
        "rest (see UNDOING in row-sink(1){})",
        accident.after.empty() ? "delete" : "update", table.name.text(), describe_key(inverse),
        key.child.text(), key.name, table.name.text(),
        accident.after.empty() ? ", which also shows how to bring back only the parents" : "");
  }
}

}  // namespace

bool sets_off(const CascadingKey& key, const TableBinding& parent, const changes::Record& change) {
  if (!change.foreign_key_checks || change.before.empty()) return false;
  if (change.after.empty()) return key.acts_on_delete;
  return key.acts_on_update && std::ranges::any_of(key.parent_columns, [&](const std::string& name) {
           const auto column = parent.find_field(name);
           return column && change.before[*column] != change.after[*column];
         });
}

std::string match_values(LiteralWriter& literals, const std::vector<std::string>& columns,
                         const TableBinding& table, const std::vector<std::string>& fields,
                         std::span<const changes::Row> rows) {
  std::string sql;
  for (const changes::Row row : rows) {
    for (std::size_t i = 0; i < columns.size(); ++i) {
      const auto field = table.find_field(fields[i]);
      if (!field) {
        sys::fail(
            "{} has gained the column {} since, and a foreign key uses it; save the undo in a file, and drop "
            "that key until it is applied",
            table.name.text(), fields[i]);
      }
      sql.append(i > 0 ? " AND " : sql.empty() ? "" : " OR ").append(mysql::quote_name(columns[i])) += '=';
      literals.append(sql, table.fields[*field], row[*field]);
    }
  }
  return "(" + sql + ")";
}

std::vector<BoundChange> bind_undo(WatchedConnection& connection, TableCache& tables,
                                   std::span<const changes::Record> records) {
  std::vector<BoundChange> changes;
  for (const changes::Record& record : records) {
    if (!record.is_row()) continue;
    const TableBinding& table = tables.bind(connection, *record.table, record.table->name, false);
    if (!table.takes_rows || table.is_sequence) continue;  // Like AUTO_INCREMENT, a sequence never goes back.
    if (!table.is_transactional) {
      sys::fail(
          "{0} has no transactions, so an undo that fails would stay half done; run ALTER TABLE {1} "
          "ENGINE=InnoDB first, or leave it out with binlog-fetch --exclude",
          table.name.text(), table.quoted);
    }
    refuse_trigger(table, record.op);
    refuse_cascade(table, record);
    changes.push_back({.record = &record, .table = &table, .compares_whole_row = true});
  }
  return changes;
}

}  // namespace millrace::sink::my
