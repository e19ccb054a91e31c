#include "sink/targets/mysql/schema/time_zones.hpp"

#include <algorithm>

#include "mysql/system_zone.hpp"
#include "sink/targets/mysql/schema/definitions.hpp"

namespace millrace::sink::my {
namespace {

using ddl::Column;
using Filling = ddl::Default::Kind;

bool is_timestamp(const Column& column) { return column.type == "timestamp"; }

bool reads_zone(std::string_view expression, const ddl::Table& table) {
  const auto names = [&](std::string_view word) { return ddl::may_name(expression, word); };
  return names("UNIX_TIMESTAMP") || names("FROM_UNIXTIME") ||
         std::ranges::any_of(
             table.columns, [&](const Column& column) { return is_timestamp(column) && names(column.name); });
}

bool reads_local_clock(std::string_view expression) {
  constexpr std::string_view kClocks[] = {"NOW",          "CURDATE",           "CURTIME",   "CURRENT_DATE",
                                          "CURRENT_TIME", "CURRENT_TIMESTAMP", "LOCALTIME", "LOCALTIMESTAMP"};
  return std::ranges::any_of(kClocks, [&](std::string_view name) { return ddl::may_name(expression, name); });
}

// The server converts a TIMESTAMP's literal default to UTC. The zero date is the same in every zone.
bool defaults_to_local_time(const Column& column) {
  const ddl::Default& given = column.default_value;
  return is_timestamp(column) && (given.kind == Filling::text || given.kind == Filling::number) &&
         given.value.find_first_of("123456789") != std::string::npos;
}

bool is_filled_by_zone(const Column& added, const ddl::Table& table) {
  const ddl::Default& given = added.default_value;
  if (given.kind == Filling::current_time) return !is_timestamp(added);
  return given.kind == Filling::expression &&
         (is_timestamp(added) || reads_local_clock(given.value) || reads_zone(given.value, table));
}

bool changes_by_zone(const Column* old, const Column& column, const ddl::Table& table, bool has_rows) {
  if (old == nullptr) return defaults_to_local_time(column) || (has_rows && is_filled_by_zone(column, table));
  if (defaults_to_local_time(column) && column.default_value != old->default_value) return true;
  return has_rows && is_timestamp(*old) != is_timestamp(column);
}

// Whether the statement calls UNIX_TIMESTAMP on a literal, as partition bounds often do.
bool converts_literal(const std::vector<ddl::Token>& tokens) {
  for (std::size_t i = 0; i + 2 < tokens.size(); ++i) {
    const ddl::Token& argument = tokens[i + 2];
    if (tokens[i].is("UNIX_TIMESTAMP") && tokens[i + 1].is("(") && !argument.is_name() && !argument.is(")"))
      return true;
  }
  return false;
}

}  // namespace

// A stored column may read a virtual one.
bool generates_by_zone(const ddl::Table& table) {
  return std::ranges::count(table.columns, ddl::Generated::stored, &Column::generated) > 0 &&
         std::ranges::any_of(table.columns,
                             [&](const Column& column) { return reads_zone(column.expression, table); });
}

bool depends_on_zone(std::string_view sql, const ddl::SessionContext& context, const ddl::Table* before,
                     bool has_rows) {
  if (converts_literal(ddl::tokenize(sql, context.dialect))) return true;
  ddl::Catalog catalog;
  if (before != nullptr) catalog.put(*before);
  for (const ddl::TableChange& change : catalog.apply(sql, context)) {
    if (!change.to) continue;
    if (!change.after) return has_rows || ddl::may_name(sql, "TIMESTAMP");
    const ddl::Table& after = *change.after;
    if (has_rows && generates_by_zone(after)) return true;
    for (std::size_t i = 0; i < after.columns.size(); ++i) {
      const auto origin = change.before && i < change.origins.size() ? change.origins[i] : std::nullopt;
      if (changes_by_zone(origin ? &change.before->columns[*origin] : nullptr, after.columns[i], after,
                          has_rows))
        return true;
    }
  }
  return false;
}

// Servers log the zone with most statements about a table that has a TIMESTAMP, though few depend on it.
std::string substitute_for_system_zone(WatchedConnection& connection, const changes::Ddl& record,
                                       const ddl::Statement& statement, const ddl::Dialect& dialect) {
  constexpr const char* kAnyZone = "+00:00";
  const bool alters = statement.kind == ddl::StatementKind::alter_table;
  if (!alters && (statement.kind != ddl::StatementKind::create_table ||
                  !statement.names(ddl::MentionRole::like).empty()))
    return kAnyZone;
  const std::string_view rules = record.variable("system_time_zone");
  if (!rules.empty() && connection.query_value(mysql::system_zone_query()) == rules) return "SYSTEM";
  const ddl::Name& name = statement.mentions.at(0).name;
  const auto before = alters ? read_definition(connection, name) : nullptr;
  const bool is_filled = before && has_rows(connection, name);
  return depends_on_zone(record.sql, {record.db, dialect}, before.get(), is_filled) ? "" : kAnyZone;
}

}  // namespace millrace::sink::my
