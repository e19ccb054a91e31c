#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "sink/target.hpp"
#include "sink/targets/kafka/topic_router.hpp"
#include "source/debezium.hpp"

namespace millrace::sink::kafka {

// A Message is one Kafka message that is ready to send. It only borrows its topic, key and value.
struct Message {
  const std::string& topic;
  std::optional<std::string_view> key;
  std::optional<std::string_view> value;  // None for a tombstone.
  bool is_keyed_by_row = false;
  bool changes_key = false;  // True for the delete and the insert that an update of a key becomes.

  std::size_t size() const { return key.value_or("").size() + value.value_or("").size(); }
};

// A MessageEncoder turns records of the stream into Kafka messages, in the chosen format and with the key
// that --order asks for. It does no I/O.
class MessageEncoder {
 public:
  using Send = std::function<void(const Message&)>;

  MessageEncoder(TopicRouter topics, source::Format format, const TargetOptions& options);

  // Sets the position that the following Debezium events report.
  void continue_from(std::string_view position, bool is_copy) { debezium_.continue_from(position, is_copy); }

  // Calls `send` for each message of the record. A message is valid only during that call.
  void encode(const changes::Record& record, const Send& send);

 private:
  void encode_change(const changes::Record& change, bool is_original, const Send& send);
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
