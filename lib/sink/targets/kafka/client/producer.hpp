#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "sink/targets/kafka/client/client.hpp"
#include "sink/targets/kafka/message_encoder.hpp"

namespace millrace::sink::kafka {

// A Producer sends messages to Kafka, idempotently so that a retry adds no duplicate. Each message carries
// the task's name in the header kTaskHeader.
class Producer {
 public:
  static constexpr int kByKey = -1;

  Producer(Properties properties, std::string task);

  // Waits while the queue is full. Returns false for a message that is larger than message.max.bytes.
  [[nodiscard]] bool send(const Message& message, int partition = kByKey);

  // Sends the message in a batch of its own and waits for the answer, so it also returns false if the brokers
  // find the message too large.
  [[nodiscard]] bool send_alone(const Message& message);

  // Waits until every message has been acknowledged or has failed, and ignores the failures.
  void drain();

  // Waits until every message has been acknowledged, and throws if one failed.
  void await_acknowledgements();

  // Sets or deletes a key in the first partition of a compacted topic, and waits for the acknowledgement.
  void store(const std::string& topic, std::string_view key, std::optional<std::string_view> value);

  void create_compacted_topic(const std::string& name);

 private:
  Client client_;
  std::string task_;
};

}  // namespace millrace::sink::kafka
