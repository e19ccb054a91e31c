#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sink/target.hpp"
#include "source/debezium.hpp"
#include "source/filter.hpp"

namespace millrace::sink::kafka {

// Which topic gets what. The setters throw a UsageError.
class TopicRouter {
 public:
  // TEMPLATE for all tables, or GLOB=TEMPLATE for some. The first glob that matches wins.
  void add(const std::string& rule);
  void set_ddl(const std::string& name) { ddl_ = checked(name); }
  void set_positions(const std::string& name) { positions_ = checked(name); }

  std::string of(const changes::TableName& table) const;

  // Whether some table of this database could go to `topic`.
  bool may_hold(const std::string& topic, const std::string& db) const;

  const std::string& ddl() const { return ddl_; }
  const std::string& positions() const { return positions_; }

 private:
  static std::string checked(std::string name);

  std::string pattern_ = "millrace.{db}.{table}";
  std::vector<std::pair<source::Filter, std::string>> overrides_;
  std::string ddl_ = "millrace.ddl";
  std::string positions_ = "millrace.positions";
};

struct Message {
  const std::string& topic;
  std::optional<std::string_view> key;
  std::optional<std::string_view> value;  // None for a tombstone.
  bool is_keyed_by_row = false;
  bool changes_key = false;  // It is one of the messages that an update of a key becomes.

  std::size_t size() const { return key.value_or("").size() + value.value_or("").size(); }
};

// Turns records into messages. No I/O.
class MessageEncoder {
 public:
  using Send = std::function<void(const Message&)>;

  MessageEncoder(TopicRouter topics, source::Format format, const TargetOptions& options);

  // As in source::Debezium.
  void continue_from(std::string_view position, bool is_copy) { debezium_.continue_from(position, is_copy); }

  // A message lasts until `send` returns.
  void encode(const changes::Record& record, const Send& send);

 private:
  void encode_change(const changes::Record& change, bool is_as_read, const Send& send);
  std::optional<std::string_view> key_of(const changes::Record& change);

  TopicRouter topics_;
  source::Format format_;
  Order order_;
  std::string task_key_;
  source::Debezium debezium_;
  std::map<changes::TableName, std::string> table_topics_;
  std::string key_;
  std::string value_;
};

}  // namespace millrace::sink::kafka
