#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "sink/targets/kafka/message_encoder.hpp"
#include "sink/targets/kafka/properties.hpp"

struct rd_kafka_s;
struct rd_kafka_topic_s;

// librdkafka. A failure that may pass is thrown as a Transient, a batch that is too large as Rejected, and
// any other as a sys::Error.
namespace millrace::sink::kafka {

// Each message names its task, so that a task can tell its own in a topic that several share.
inline constexpr const char* kTaskHeader = "millrace.task";

class Client {
 public:
  enum class Role { producer, consumer };

  // `fixed` takes precedence.
  Client(Role role, Properties properties, const Properties& fixed);
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;

  rd_kafka_s* get() const { return handle_.get(); }
  rd_kafka_topic_s* topic(const std::string& name);

  // Throws unless `code` means success.
  void check(int code, std::string_view action);

  // Throws for the first message that the brokers have not taken.
  void check_deliveries();
  void forget_deliveries() { failure_ = 0; }

 private:
  struct Destroy {
    void operator()(rd_kafka_s* handle) const;
    void operator()(rd_kafka_topic_s* topic) const;
  };

  std::string brokers_;
  bool uses_scram_ = false;
  std::mutex mutex_;
  std::string complaint_;  // The last from the library's threads, which knows more than an error code does.
  int failure_ = 0;
  std::string failed_topic_;
  std::unique_ptr<rd_kafka_s, Destroy> handle_;
  std::map<std::string, std::unique_ptr<rd_kafka_topic_s, Destroy>> topics_;
};

class Producer {
 public:
  static constexpr int kByKey = -1;

  Producer(Properties properties, std::string task);

  // Waits while the queue is full. Returns false for a message that is larger than message.max.bytes.
  [[nodiscard]] bool send(const Message& message, int partition = kByKey);

  // Waits for the answer, and so also returns false if the brokers find the message too large.
  [[nodiscard]] bool send_alone(const Message& message);

  // Waits until all that was sent has had an answer, and forgets the failures among them.
  void drain();

  // Returns once the brokers have acknowledged all that was sent.
  void await_acknowledgements();

  // Writes or deletes an entry of a CompactedTopicReader, and waits for that.
  void store(const std::string& topic, std::string_view key, std::optional<std::string_view> value);

  void create_compacted_topic(const std::string& name);

 private:
  Client client_;
  std::string task_;
};

}  // namespace millrace::sink::kafka
