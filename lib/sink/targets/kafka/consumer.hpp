#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sink/targets/kafka/client.hpp"

namespace millrace::sink::kafka {

// Each is empty if the brokers do not tell it to this user.
struct TopicSettings {
  std::string cleanup_policy;
  std::optional<std::size_t> max_message_bytes;
};

struct StoredMessage {
  std::int64_t offset;
  std::string_view key;
  std::string_view value;  // Empty for a tombstone.
  std::string_view task;   // Empty if it does not say.
};

// Asks the brokers about topics, and reads one partition at a time. It creates nothing, and every call has a
// time limit.
class Consumer {
 public:
  struct OffsetRange {
    std::int64_t begin;
    std::int64_t end;
  };

  // Returns whether to go on. The message lasts until then.
  using Handler = std::function<bool(const StoredMessage&)>;

  explicit Consumer(Properties properties);
  ~Consumer() { stop(); }

  std::vector<std::string> topics();
  bool exists(const std::string& topic) { return count_partitions(topic) > 0; }

  // Nothing if there is no such topic.
  std::optional<TopicSettings> settings_of(const std::string& topic);

  // The offsets that each partition holds. None if there is no such topic.
  std::vector<OffsetRange> ranges_of(const std::string& topic);

  // Goes on fetching for read_new(), until the next call or stop().
  void read(const std::string& topic, int partition, OffsetRange range, const Handler& handle);

  // What has arrived since. Waits only if that is nothing.
  void read_new(std::chrono::milliseconds patience, const Handler& handle);
  void stop();

 private:
  int count_partitions(const std::string& topic);
  std::vector<std::int64_t> offsets_of(const std::string& topic, int partitions, std::int64_t which);

  Client client_;
  int live_broker_ = 0;  // One that the latest metadata named.
  rd_kafka_topic_s* fetched_topic_ = nullptr;
  int fetched_partition_ = 0;
};

}  // namespace millrace::sink::kafka
