#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sink/targets/kafka/consumer.hpp"

namespace millrace::sink::kafka {

// Sends the messages of changes in a way that suits their topics' settings. A change goes whole or not at
// all.
class ChangeSender {
 public:
  ChangeSender(Properties properties, std::string task, Consumer& consumer);

  // Lasts until the next call of any other function.
  Producer& producer() { return *producer_; }

  // Fits the producer to a topic that it is about to be used for.
  void prepare(const std::string& topic) { topic_named(topic); }

  // Waits for the answer to each message, to learn which one the brokers refuse.
  void set_singly(bool singly) { singly_ = singly; }

  // Takes the messages of one change, after which end_change() tells whether they were small enough.
  void add(const Message& message);
  [[nodiscard]] bool end_change();

  // After a failure: waits for the answers that are due, and forgets what went wrong.
  void reset();

  // Returns once the brokers have acknowledged everything.
  void flush();

 private:
  struct Topic {
    std::optional<TopicSettings> settings;  // None until it exists.
    bool needs_every_message = false;
  };

  struct OwnedMessage {
    std::string topic;
    std::optional<std::string> key;
    std::optional<std::string> value;

    Message message() const { return {topic, key, value}; }
  };

  Topic& topic_named(const std::string& name);
  void refuse_compaction(const std::string& name, const Topic& topic) const;
  std::size_t sure_size(const Topic& topic, std::size_t if_unknown) const;
  bool send_key_change();

  Properties properties_;
  std::string task_;
  Consumer& consumer_;
  std::optional<Producer> producer_;
  std::size_t max_message_bytes_;
  std::size_t batch_bytes_;
  std::map<std::string, Topic> topics_;
  std::vector<std::string> missing_;  // Topics that the brokers create on first use.
  std::vector<OwnedMessage> key_change_;
  bool singly_ = false;
  bool fits_ = true;
};

}  // namespace millrace::sink::kafka
