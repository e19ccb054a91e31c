#include "sink/targets/kafka/last_message.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include "changes/codec/json_document.hpp"
#include "ddl/table.hpp"
#include "sink/dialect.hpp"
#include "sink/targets/relational/convert.hpp"
#include "sink/targets/relational/table_layout.hpp"

namespace millrace::sink::kafka {
namespace {

using changes::Json;
using changes::TableName;
using ddl::Token;
using Tokens = std::span<const Token>;

constexpr std::string_view kLeaveOut = "leave the table out with binlog-fetch --exclude";

bool has_word(Tokens tokens, std::string_view words) {
  return std::ranges::any_of(tokens, [&](const Token& token) { return token.is_any(words); });
}

void refuse_cascades(const std::string& table, Tokens tokens, const changes::Start& stream) {
  if (!may_cascade(stream)) return;
  for (; tokens.size() > 3; tokens = tokens.subspan(1)) {
    const bool acts = tokens[2].is("CASCADE") || (tokens[2].is("SET") && tokens[3].is("NULL"));
    if (tokens[0].is("ON") && tokens[1].is_any("DELETE UPDATE") && acts)
      refuse_stale_rows(fmt::format("changes cascade to {}, and the binlog does not hold them", table),
                        kLeaveOut);
  }
}

std::string filled_column(const ddl::Column& added) {
  return added.filler().kind == ddl::Default::Kind::null ? "" : "fills the new column " + added.name + " of";
}

std::vector<std::string> key_columns(const ddl::Table& table) {
  std::vector<std::string> names;
  if (const ddl::Index* key = table.key()) {
    for (const ddl::KeyPart& part : key->parts)
      names.push_back(table.columns[*table.find_column(part.column)].name);
  }
  return names;
}

std::string difference_in(const ddl::TableChange& change) {
  const ddl::Table& before = *change.before;
  const ddl::Table& after = *change.after;
  if (key_columns(before) != key_columns(after)) return "changes the key of";
  for (std::size_t i = 0; i < before.columns.size(); ++i) {
    if (std::ranges::count(change.origins, std::optional(i)) == 0)
      return "drops the column " + before.columns[i].name + " of";
  }
  for (std::size_t i = 0; i < after.columns.size(); ++i) {
    const ddl::Column& now = after.columns[i];
    if (!change.origins[i]) {
      if (std::string difference = filled_column(now); !difference.empty()) return difference;
      continue;
    }
    const ddl::Column& then = before.columns[*change.origins[i]];
    if (then.name != now.name) return "renames the column " + then.name + " of";
    const bool is_recomputed = now.generated != ddl::Generated::no && now.expression != then.expression;
    if (is_recomputed || (then != now && !rel::keeps_values(then, now)))
      return "may change the values in the column " + now.name + " of";
  }
  return "";
}

// Without the table's definition, only what adds columns or plain indexes is sure to leave its rows alone.
std::string difference_in(const std::string& sql, const ddl::Context& context) {
  if (has_word(ddl::tokenize(sql, context.dialect), "CHANGE MODIFY DROP RENAME CONVERT PRIMARY UNIQUE"))
    return "may change the columns or the key of";
  for (const ddl::Column& column : ddl::added_columns(sql, context)) {
    if (std::string difference = filled_column(column); !difference.empty()) return difference;
  }
  return "";
}

Json& member(Json& object, std::string_view name) {
  const auto found = std::ranges::find(object.children, name, &Json::name);
  return found != object.children.end() ? *found
                                        : object.children.emplace_back(Json{{}, "", std::string(name), {}});
}

}  // namespace

void refuse_stale_rows(std::string_view cause, std::string_view remedy) {
  sys::fail(
      "{}, so a reader that keeps the last message of each key would have the wrong rows; {}, or give "
      "--changes-only if your readers do not rely on that",
      cause, remedy);
}

void LastMessageCheck::check(const changes::Record& record, const changes::Start& stream) {
  const changes::DescribedTable& table = *record.table;
  if (latest_ != table.serial && checked_[table.name] != table.serial) {
    check_table(table, stream);
    checked_[table.name] = table.serial;
  }
  latest_ = table.serial;
  if (!changes::is_whole(record.after)) {
    refuse_stale_rows(
        fmt::format("a change to {} holds only a part of its row", table.name.text()),
        "set binlog_row_image=FULL and empty binlog_row_value_options, and copy again in a new task");
  }
}

void LastMessageCheck::check_table(const changes::Table& table, const changes::Start& stream) {
  if (table.key.empty()) refuse_stale_rows(table.name.text() + " has no key", kLeaveOut);
  refuse_cascades(table.name.text(), ddl::tokenize(table.definition, dialect_of({}, stream)), stream);
  const auto& [topic, first] = *tables_by_topic_.try_emplace(topics_.of(table.name), table.name).first;
  if (first != table.name) {
    refuse_stale_rows(
        fmt::format("{} and {} share the keys of topic {}", first.text(), table.name.text(), topic),
        "give each its own --topic");
  }
}

bool may_cascade(const changes::Start& stream) {
  const auto carries = [&](std::string_view op) { return std::ranges::count(stream.ops, op) > 0; };
  return stream.ops.empty() || carries("update") || carries("delete");
}

void refuse_cascades(const ddl::Table& table, const changes::Start& stream) {
  refuse_cascades(table.name.text(), ddl::tokenize(ddl::to_sql(table), {}), stream);
}

void refuse_cascades(const changes::Ddl& statement, const changes::Start& stream) {
  const ddl::Dialect dialect = dialect_of(statement, stream);
  const ddl::Statement parsed = ddl::classify(statement.sql, statement.db, dialect);
  if (parsed.kind == ddl::Kind::create_table || parsed.kind == ddl::Kind::alter_table)
    refuse_cascades(parsed.subjects().at(0).text(), ddl::tokenize(statement.sql, dialect), stream);
}

bool removes_key(const changes::Record& change) {
  if (change.before.empty() || !change.foreign_key_checks) return false;
  return change.after.empty() || std::ranges::any_of(change.table->key, [&](std::size_t column) {
           return change.before[column] != change.after[column];
         });
}

void refuse_possible_child(const ddl::Table& table, const changes::Table& parent) {
  const changes::Column& key = parent.columns[parent.key.at(0)];
  const bool is_parent = TableName{table.name.db, table.name.name} == parent.name;
  for (const ddl::Column& column : table.columns) {
    const changes::Type type = rel::type_of(column);
    if (is_parent && column.name == key.name) continue;
    if (type != key.type && !(is_text(type) && is_text(key.type))) continue;
    refuse_stale_rows(
        fmt::format("a change to {} may cascade to {}, whose foreign keys are not in the stream",
                    parent.name.text(), table.name.text()),
        "start a new task with binlog-fetch --schema");
  }
}

StatementEffect effect_of(const changes::Ddl& statement, const changes::Start& stream) {
  using enum ddl::Kind;
  const ddl::Dialect dialect = dialect_of(statement, stream);
  const ddl::Statement parsed = ddl::classify(statement.sql, statement.db, dialect);
  StatementEffect effect;
  if (parsed.temporary || parsed.kind < create_database || parsed.kind > truncate_table) return effect;
  const std::vector<Token> tokens = ddl::tokenize(statement.sql, dialect);
  const bool empties = parsed.kind == drop_database || parsed.kind == drop_table ||
                       parsed.kind == truncate_table || (parsed.or_replace && parsed.kind != alter_table);
  const bool drops_duplicates = parsed.kind == alter_table && has_word(Tokens(tokens).first(3), "IGNORE");
  const bool displaces =
      parsed.moves_partition_rows || drops_duplicates || !parsed.names(ddl::Role::new_name).empty();
  for (const ddl::Mention& mention : parsed.mentions) {
    if (mention.role != ddl::Role::subject && mention.role != ddl::Role::exchanged) continue;
    const TableName name{mention.name.db, mention.name.name};
    if (empties) {
      effect.emptied.push_back(name);
    } else if (displaces) {
      effect.displaced.push_back(name);
    } else if (parsed.kind == alter_table) {
      effect.altered.push_back(name);
    } else if (parsed.kind == create_table && !parsed.conditional) {
      effect.created.push_back(name);
    }
  }
  return effect;
}

Alteration alter(const TableName& table, const std::string& definition, const changes::Ddl& statement,
                 const changes::Start& stream) {
  const ddl::Context context{statement.db, dialect_of(statement, stream)};
  if (!definition.empty()) {
    ddl::Catalog catalog;
    catalog.put(ddl::parse_table(definition, {table.db, {}}));
    const std::vector<ddl::TableChange> changes = catalog.apply(statement.sql, context);
    if (changes.empty()) return {definition, ""};
    if (changes[0].before && changes[0].after)
      return {ddl::to_sql(*changes[0].after), difference_in(changes[0])};
  }
  return {"", difference_in(statement.sql, context)};
}

std::optional<TableName> table_of_row(std::string_view message) {
  Json row;
  try {
    row = Json::parse(message);
  } catch (const sys::Error&) {
    return std::nullopt;
  }
  if (row["after"].kind != Json::Kind::object) return std::nullopt;
  const Json& place = row["source"].is_null() ? row : row["source"];
  return TableName{place["db"].text, place["table"].text};
}

std::string delete_of(std::string_view message) {
  Json change = Json::parse(message);
  const bool is_debezium = !change["source"].is_null();
  std::erase_if(change.children,
                [](const Json& field) { return field.name == "before" || field.name == "time"; });
  member(change, "after").name = "before";
  member(change, "op").text = is_debezium ? "d" : "delete";
  if (is_debezium) {
    member(change, "after");
    member(change, "ts_ms").text = std::to_string(source::Debezium::now());
    member(member(change, "source"), "snapshot").text = "false";
  }
  std::string text;
  changes::append_document(text, change);
  return text;
}

}  // namespace millrace::sink::kafka
