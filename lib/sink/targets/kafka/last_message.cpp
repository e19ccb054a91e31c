#include "sink/targets/kafka/last_message.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include "changes/codec/json_document.hpp"
#include "ddl/table.hpp"
#include "sink/dialect.hpp"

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
  const auto carries = [&](std::string_view op) {
    return stream.ops.empty() || std::ranges::count(stream.ops, op) > 0;
  };
  if (!carries("update") && !carries("delete")) return;
  for (; tokens.size() > 3; tokens = tokens.subspan(1)) {
    const bool acts = tokens[2].is("CASCADE") || (tokens[2].is("SET") && tokens[3].is("NULL"));
    if (tokens[0].is("ON") && tokens[1].is_any("DELETE UPDATE") && acts)
      refuse_stale_rows(fmt::format("changes cascade to {}, and the binlog does not hold them", table),
                        kLeaveOut);
  }
}

// `clause` begins at the name of a column of the key, after CHANGE or MODIFY.
bool keeps_text(Tokens clause, bool has_new_name, const Json& part) {
  if (has_new_name) clause = clause.subspan(1);
  if (clause.size() < 2 || clause[0].value != part.name) return false;
  return clause[1].is_any(part.kind == Json::Kind::number ? "TINYINT SMALLINT MEDIUMINT INT INTEGER BIGINT"
                                                          : "CHAR VARCHAR");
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

void RowCheck::check(const changes::Record& record, const changes::Start& stream) {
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

void RowCheck::check_table(const changes::Table& table, const changes::Start& stream) {
  if (table.key.empty()) refuse_stale_rows(table.name.text() + " has no key", kLeaveOut);
  const std::vector<Token> definition = ddl::tokenize(table.definition, dialect_of({}, stream));
  refuse_cascades(table.name.text(), definition, stream);
  // Where a unique index serves as the key, the DROP INDEX that makes another take over does not show it.
  if (!table.definition.empty() && !has_word(definition, "PRIMARY")) {
    const std::string sent = sent_key_(table.name);
    const auto name_of = [&](std::size_t column) { return table.columns[column].name; };
    if (!sent.empty() && !std::ranges::equal(Json::parse(sent).children, table.key, {}, &Json::name, name_of))
      refuse_stale_rows(fmt::format("{} has another key than its messages so far", table.name.text()),
                        kCopyAgain);
  }
  const auto& [topic, first] = *tables_by_topic_.try_emplace(topics_.of(table.name), table.name).first;
  if (first != table.name) {
    refuse_stale_rows(
        fmt::format("{} and {} share the keys of topic {}", first.text(), table.name.text(), topic),
        "give each its own --topic");
  }
}

StatementEffect effect_of(const changes::Ddl& statement, const changes::Start& stream) {
  using enum ddl::Kind;
  const ddl::Dialect dialect = dialect_of(statement, stream);
  const ddl::Statement parsed = ddl::classify(statement.sql, statement.db, dialect);
  StatementEffect effect;
  if (parsed.temporary || parsed.kind < create_database || parsed.kind > truncate_table) return effect;
  const std::vector<Token> tokens = ddl::tokenize(statement.sql, dialect);
  if (parsed.kind == create_table || parsed.kind == alter_table)
    refuse_cascades(parsed.subjects().at(0).text(), tokens, stream);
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
    } else if (parsed.kind == alter_table && has_word(tokens, "PRIMARY CHANGE MODIFY DROP RENAME")) {
      effect.altered.push_back(name);
    }
  }
  return effect;
}

bool changes_key(const changes::Ddl& statement, const changes::Start& stream, std::string_view key) {
  const std::vector<Token> tokens = ddl::tokenize(statement.sql, dialect_of(statement, stream));
  if (key.empty() || has_word(tokens, "PRIMARY")) return true;
  const Json parts = Json::parse(key);
  for (auto verb = tokens.begin(); verb != tokens.end(); ++verb) {
    if (!verb->is_any("CHANGE MODIFY DROP RENAME")) continue;
    const auto name = std::find_if(verb + 1, tokens.end(),
                                   [](const Token& token) { return !token.is_any("COLUMN IF EXISTS"); });
    for (const Json& part : parts.children) {
      if (!name->is_name() || !ddl::same_name(name->value, part.name)) continue;
      if (verb->is_any("DROP RENAME") || !keeps_text({name, tokens.end()}, verb->is("CHANGE"), part))
        return true;
    }
  }
  return false;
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
    member(change, "ts_ms").text = std::to_string(changes::Debezium::now());
    member(member(change, "source"), "snapshot").text = "false";
  }
  std::string text;
  changes::append_document(text, change);
  return text;
}

}  // namespace millrace::sink::kafka
