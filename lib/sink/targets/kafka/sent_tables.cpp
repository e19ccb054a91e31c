#include "sink/targets/kafka/sent_tables.hpp"

#include <utility>

#include "changes/codec/json_document.hpp"
#include "sink/dialect.hpp"
#include "sink/targets/kafka/compacted_topic_reader.hpp"
#include "sys/text/encoding.hpp"
#include "sys/text/json_writer.hpp"

namespace millrace::sink::kafka {

using changes::Json;
using changes::TableName;

SentTables::SentTables(std::string topic, std::string task, Consumer& consumer, ChangeSender& sender)
    : topic_(std::move(topic)), task_(std::move(task)), consumer_(consumer), sender_(sender) {}

std::string SentTables::key_of(const TableName& table) const {
  return "table/" + ddl::Name{table.db, table.table}.quoted() + "/" + task_;
}

void SentTables::load() {
  if (std::exchange(is_loaded_, true)) return;
  sender_.producer().await_acknowledgements();
  for (const auto& [key, value] : CompactedTopicReader(consumer_, topic_).read({})) {
    if (!key.starts_with("table/") || value.empty()) continue;
    const Json stored = Json::parse(value);
    const TableName table{stored["db"].text, stored["table"].text};
    if (key == key_of(table))
      remember(table,
               Entry{stored["definition"].text, stored["inferred"].is_true(), stored["altered_at"].text});
  }
}

void SentTables::remember(const TableName& table, const std::optional<Entry>& entry) {
  entries_.erase(table);
  inferred_.erase(table);
  if (!entry) return;
  entries_[table] = *entry;
  if (entry->is_inferred) inferred_[table] = ddl::parse_table(entry->definition, {table.db, {}});
}

std::optional<SentTables::Entry> SentTables::find(const TableName& table) {
  load();
  const auto found = entries_.find(table);
  return found == entries_.end() ? std::nullopt : std::optional(found->second);
}

const std::map<TableName, ddl::Table>& SentTables::inferred() {
  load();
  return inferred_;
}

void SentTables::put(const TableName& table, const std::optional<Entry>& entry) {
  std::optional<std::string> value;
  if (entry) {
    sys::JsonWriter json;
    json.begin_object().field("db", table.db).field("table", table.table);
    json.field("definition", entry->definition).field("altered_at", entry->altered_at);
    value = json.field("inferred", entry->is_inferred).end_object().text();
  }
  if (!sender_.producer().send({topic_, key_of(table), value}, 0))
    sys::fail("the definition of {} is too large for {}; raise message.max.bytes", table.text(), topic_);
  if (is_loaded_) remember(table, entry);
}

std::optional<ddl::Catalog> replay_ddl(Consumer& consumer, const std::string& topic, std::string_view task,
                                       const changes::Start& stream) {
  std::string key;
  sys::append_json_string(key, task);
  ddl::Catalog catalog;
  const auto follow = [&](const StoredMessage& message) {
    if (message.key != key) return true;
    const Json record = Json::parse(message.value);
    const bool is_debezium = record["op"].is_null();
    const std::string& db = record[is_debezium ? "databaseName" : "db"].text;
    const ddl::Context context{db, dialect_of({}, stream)};
    if (record["op"].text != "table") {
      catalog.apply(record[is_debezium ? "ddl" : "sql"].text, context);
    } else if (!record["definition"].is_null()) {
      catalog.put(ddl::parse_table(record["definition"].text, context));
    }
    return true;
  };
  for (int partition = 0; const Consumer::OffsetRange range : consumer.ranges_of(topic)) {
    if (range.begin > 0) return std::nullopt;
    consumer.read(topic, partition++, range, follow);
    consumer.stop();
  }
  return catalog;
}

}  // namespace millrace::sink::kafka
