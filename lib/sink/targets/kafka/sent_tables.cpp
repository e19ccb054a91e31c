#include "sink/targets/kafka/sent_tables.hpp"

#include <utility>

#include "changes/codec/record_fields.hpp"
#include "changes/codec/schema_json.hpp"
#include "ddl/statement.hpp"
#include "sink/sql_adapter.hpp"
#include "sink/targets/kafka/client/compacted_topic_reader.hpp"
#include "sys/text/encoding.hpp"
#include "sys/text/json_writer.hpp"

namespace millrace::sink::kafka {

using changes::Json;
using changes::TableName;

SentTables::SentTables(std::string topic, std::string task, Consumer& consumer, ChangeSender& sender)
    : topic_(std::move(topic)), task_(std::move(task)), consumer_(consumer), sender_(sender) {}

std::string SentTables::key_of(const TableName& table) const {
  return "table/" + ddl::qualified(table) + "/" + task_;
}

void SentTables::load() {
  if (std::exchange(is_loaded_, true)) return;
  sender_.producer().await_acknowledgements();
  for (const auto& [key, value] : CompactedTopicReader(consumer_, topic_).read({})) {
    if (!key.starts_with("table/") || value.empty()) continue;
    const Json stored = Json::parse(value);
    const TableName table{stored["db"].text, stored["table"].text};
    if (key != key_of(table)) continue;
    const Json& schema = stored["schema"];
    remember(table, Entry{schema.is_null() ? nullptr : changes::read_definition(schema, table),
                          stored["inferred"].is_true(), stored["altered_at"].text});
  }
}

void SentTables::remember(const TableName& table, const std::optional<Entry>& entry) {
  entries_.erase(table);
  definitions_.tables.erase(table);
  inferred_.erase(table);
  if (!entry) return;
  entries_[table] = *entry;
  if (entry->definition) definitions_.tables[table] = entry->definition;
  if (entry->is_inferred) inferred_.insert(table);
}

std::optional<SentTables::Entry> SentTables::find(const TableName& table) {
  load();
  const auto found = entries_.find(table);
  return found == entries_.end() ? std::nullopt : std::optional(found->second);
}

const changes::KnownSchema& SentTables::definitions() {
  load();
  return definitions_;
}

const std::set<changes::TableName>& SentTables::inferred() {
  load();
  return inferred_;
}

void SentTables::put(const TableName& table, const std::optional<Entry>& entry) {
  std::optional<std::string> value;
  if (entry) {
    sys::JsonWriter json;
    json.begin_object().field("db", table.db).field("table", table.table);
    if (entry->definition) write_definition(json.key("schema"), *entry->definition);
    json.field("altered_at", entry->altered_at);
    value = json.field("inferred", entry->is_inferred).end_object().text();
  }
  if (!sender_.producer().send({topic_, key_of(table), value}, 0))
    sys::fail("the definition of {} is too large for {}; raise message.max.bytes", table.text(), topic_);
  if (is_loaded_) remember(table, entry);
}

void SentTables::mark_empty(const TableName& name) {
  if (!name.table.empty()) return put(name, Entry());
  load();
  for (const auto& [table, entry] : std::map(entries_)) {
    if (table.db == name.db && entry.definition) put(table, Entry());
  }
}

std::optional<changes::KnownSchema> replay_ddl(Consumer& consumer, const std::string& topic,
                                               std::string_view task, const changes::Start& stream) {
  std::string key;
  sys::append_json_string(key, task);
  changes::KnownSchema known;
  const auto follow = [&](const StoredMessage& message) {
    if (message.key != key) return true;
    const Json record = Json::parse(message.value);
    const std::string& op = record["op"].text;
    if (op == "table") {
      if (const auto table = definition_of(changes::parse_table(record), stream))
        known.tables[table->name] = table;
    } else if (op == "ddl" || !record["ddl"].text.empty()) {
      const changes::Ddl statement = op == "ddl"
                                         ? changes::parse_ddl(record)
                                         : changes::Ddl{record["databaseName"].text, record["ddl"].text};
      for (const auto& change : changes_of(statement, stream, known)) known.apply(change);
    }
    return true;
  };
  for (int partition = 0; const Consumer::OffsetRange range : consumer.ranges_of(topic)) {
    if (range.begin > 0) return std::nullopt;
    consumer.read(topic, partition++, range, follow);
    consumer.stop();
  }
  return known;
}

}  // namespace millrace::sink::kafka
