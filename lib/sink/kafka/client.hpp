#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "sink/kafka/messages.hpp"
#include "sink/kafka/properties.hpp"

struct rd_kafka_s;
struct rd_kafka_topic_s;

// librdkafka. A failure that may pass is thrown as a Transient, and any other as a sys::Error.
namespace millrace::sink::kafka {

class Client {
 public:
  enum class Role { producer, consumer };

  Client(Role role, Properties properties);
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;

  rd_kafka_s* get() const { return handle_.get(); }
  rd_kafka_topic_s* topic(const std::string& name);

  // Throws unless `code` means success.
  void check(int code, std::string_view action);

  // Throws for the first message that the brokers have not taken.
  void check_deliveries();

 private:
  struct Destroy {
    void operator()(rd_kafka_s* handle) const;
    void operator()(rd_kafka_topic_s* topic) const;
  };

  std::string brokers_;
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

  explicit Producer(Properties properties);

  // Waits while the queue is full. Returns false for a message that is larger than message.max.bytes.
  [[nodiscard]] bool send(const Message& message, int partition = kByKey);

  // Returns once the brokers have acknowledged all that was sent.
  void await_acknowledgements();

  // Writes an entry of a Register, and waits for that.
  void store(const std::string& topic, std::string_view key, std::string_view value);

  void create_compacted_topic(const std::string& name);

 private:
  Client client_;
};

// Reads the first partition of a compacted topic.
class Register {
 public:
  using Entries = std::map<std::string, std::string>;

  Register(Properties properties, std::string topic);
  ~Register();

  bool exists();

  // After exists(). Throws if the brokers say that entries expire; they need not tell.
  void require_compaction();

  // The last value of each of these keys, and perhaps of others. A deleted key has an empty value.
  Entries read(const std::vector<std::string>& keys);

  // What has arrived since. Waits only if that is nothing.
  Entries news(std::chrono::milliseconds patience);

 private:
  void read_from(std::int64_t offset, std::int64_t end, Entries& entries);
  void stop();

  std::string topic_;
  Client client_;
  int live_broker_ = 0;  // One that exists() has heard of.
  bool is_consuming_ = false;
};

}  // namespace millrace::sink::kafka
