#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "sink/targets/kafka/client/properties.hpp"

struct rd_kafka_s;
struct rd_kafka_topic_s;

// Client, Producer and Consumer wrap librdkafka. They throw Transient for a failure that may pass, Rejected
// for a batch that is too large, and sys::Error for anything else.
namespace millrace::sink::kafka {

// This header names the task on every message, so that a task can recognise its own in a shared topic.
inline constexpr const char* kTaskHeader = "millrace.task";

// A Client owns one librdkafka handle and its topic handles, and turns the library's error codes into
// exceptions. Producer and Consumer are built on it.
class Client {
 public:
  // Says whether the Client writes or reads messages. librdkafka has a separate kind of handle for each.
  enum class Role { producer, consumer };

  // The `fixed` properties override the user's `properties`.
  Client(Role role, Properties properties, const Properties& fixed);
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;

  rd_kafka_s* get() const { return handle_.get(); }
  rd_kafka_topic_s* topic(const std::string& name);

  // Throws unless `code` means success.
  void check(int code, std::string_view action);

  // Throws if the brokers have refused a message since the last forget_deliveries().
  void check_deliveries();
  void forget_deliveries() { failure_ = 0; }

 private:
  // The std::unique_ptr deleter for librdkafka's handles.
  struct Destroy {
    void operator()(rd_kafka_s* handle) const;
    void operator()(rd_kafka_topic_s* topic) const;
  };

  std::string brokers_;
  bool uses_scram_ = false;
  std::mutex mutex_;
  std::string last_logged_error_;  // The library's latest error log line, which often explains an error code.
  int failure_ = 0;
  std::string failed_topic_;
  std::unique_ptr<rd_kafka_s, Destroy> handle_;
  std::map<std::string, std::unique_ptr<rd_kafka_topic_s, Destroy>> topics_;
};

}  // namespace millrace::sink::kafka
