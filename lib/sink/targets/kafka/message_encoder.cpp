#include "sink/targets/kafka/message_encoder.hpp"

#include <fnmatch.h>

#include <algorithm>

#include "sys/text/encoding.hpp"

namespace millrace::sink::kafka {
namespace {

using changes::Op;
using changes::Record;
using source::Format;

constexpr std::size_t kLongestTopic = 249;

bool is_legal(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '.' || c == '_' ||
         c == '-';
}

// Names that differ only in what Kafka does not allow must not share a topic.
void append_legal(std::string& topic, std::string_view name) {
  for (const char& c : name) {
    if (is_legal(c)) {
      topic += c;
    } else {
      sys::append_hex(topic += '-', {&c, 1});
    }
  }
}

// A name without a table gives a glob for all tables of its database.
std::string fill_in(std::string_view pattern, const changes::TableName& table) {
  std::string topic;
  while (!pattern.empty()) {
    const bool is_db = pattern.starts_with("{db}");
    if (is_db || pattern.starts_with("{table}")) {
      append_legal(topic, is_db ? table.db : table.table);
      if (!is_db && table.table.empty()) topic += '*';
      pattern.remove_prefix(pattern.find('}'));
    } else {
      topic += pattern.front();
    }
    pattern.remove_prefix(1);
  }
  return topic;
}

}  // namespace

std::string TopicRouter::checked(std::string name) {
  if (name.empty() || name.size() > kLongestTopic || !std::ranges::all_of(name, is_legal)) {
    sys::fail_usage("'{}' is no topic, which has 1 to {} letters, digits, dots, _ and -", name,
                    kLongestTopic);
  }
  return name;
}

void TopicRouter::add(const std::string& rule) {
  const std::size_t equals = rule.rfind('=');
  const std::string pattern = equals == std::string::npos ? rule : rule.substr(equals + 1);
  checked(fill_in(pattern, {"db", "table"}));
  if (equals == std::string::npos) {
    pattern_ = pattern;
  } else {
    overrides_.emplace_back(source::Filter({rule.substr(0, equals)}, {}), pattern);
  }
}

std::string TopicRouter::of(const changes::TableName& table) const {
  const auto found =
      std::ranges::find_if(overrides_, [&](const auto& rule) { return rule.first.accepts(table); });
  std::string topic = fill_in(found == overrides_.end() ? pattern_ : found->second, table);
  if (topic.size() > kLongestTopic || topic == positions_) {
    sys::fail("{} cannot go to topic {}, which {}; give the table a --topic", table.text(), topic,
              topic == positions_ ? "holds the positions" : "is too long");
  }
  return topic;
}

bool TopicRouter::may_hold(const std::string& topic, const std::string& db) const {
  const auto fits = [&](const std::string& pattern) {
    return ::fnmatch(fill_in(pattern, {db, ""}).c_str(), topic.c_str(), 0) == 0;
  };
  return topic != positions_ && topic != ddl_ &&
         (fits(pattern_) || std::ranges::any_of(overrides_, [&](const auto& rule) {
            return rule.first.accepts_some_of(db) && fits(rule.second);
          }));
}

MessageEncoder::MessageEncoder(TopicRouter topics, Format format, const TargetOptions& options)
    : topics_(std::move(topics)), format_(format), order_(options.order) {
  sys::append_json_string(task_key_, options.task);
}

void MessageEncoder::encode(const Record& record, const Send& send) {
  if (record.op == Op::commit) return continue_from(record.position, false);
  if (record.is_row()) {
    if (format_ == Format::millrace && order_ != Order::key) return encode_change(record, true, send);
    for (const Record& change : changes::KeyedChanges(record))
      encode_change(change, change.op == record.op, send);
  } else if (format_ == Format::millrace) {
    send({topics_.ddl(), task_key_, record.line});
  } else if (record.op == Op::ddl) {
    value_.clear();
    debezium_.append_schema_change(value_, record, source::Debezium::now());
    // One key keeps all statements in one partition, and so in their order.
    send({topics_.ddl(), task_key_, value_});
  }
}

void MessageEncoder::encode_change(const Record& change, bool is_as_read, const Send& send) {
  std::string& topic = table_topics_[change.table->name];
  if (topic.empty()) topic = topics_.of(change.table->name);
  value_.clear();
  if (format_ == Format::debezium) {
    debezium_.append_event(value_, change, source::Debezium::now());
  } else if (!is_as_read) {
    changes::append_change(value_, change);
  }
  const auto key = key_of(change);
  const bool is_keyed_by_row = order_ == Order::key && !change.table->key.empty();
  send({topic, key, value_.empty() ? change.line : value_, is_keyed_by_row, !is_as_read});
  if (format_ == Format::debezium && change.op == Op::delete_ && is_keyed_by_row)
    send({topic, key, std::nullopt, true, !is_as_read});
}

std::optional<std::string_view> MessageEncoder::key_of(const Record& change) {
  if (order_ == Order::none) return std::nullopt;
  if (order_ == Order::transaction) return task_key_;
  const changes::Table& table = *change.table;
  key_.clear();
  if (order_ == Order::table || table.key.empty()) {
    sys::append_json_string(key_, table.name.text());
    return key_;
  }
  const changes::Row image = change.before.empty() ? change.after : change.before;
  for (const std::size_t part : table.key) {
    sys::append_json_string(key_ += key_.empty() ? '{' : ',', table.columns[part].name);
    if (format_ == Format::debezium) {
      source::Debezium::append_value(key_ += ':', image, part, change);
    } else {
      changes::append_value(key_ += ':', image[part], table.columns[part]);
    }
  }
  return key_ += '}';
}

}  // namespace millrace::sink::kafka
