#pragma once

#include <chrono>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "sink/targets/kafka/consumer.hpp"

namespace millrace::sink::kafka {

// Reads the first partition of a compacted topic as a map. A deleted key has an empty value.
class CompactedTopicReader {
 public:
  using Entries = std::map<std::string, std::string>;

  CompactedTopicReader(Consumer& consumer, std::string topic)
      : consumer_(consumer), topic_(std::move(topic)) {}
  CompactedTopicReader(const CompactedTopicReader&) = delete;
  CompactedTopicReader& operator=(const CompactedTopicReader&) = delete;
  ~CompactedTopicReader() { consumer_.stop(); }

  // The last value of each of these keys, and perhaps of others. No keys stand for all. The topic is known to
  // exist, so this waits for a broker that has not yet heard of it.
  Entries read(const std::vector<std::string>& keys);

  // What has arrived since. Waits only if that is nothing.
  Entries read_new(std::chrono::milliseconds patience);

 private:
  Consumer::OffsetRange await_range();

  Consumer& consumer_;
  std::string topic_;
};

}  // namespace millrace::sink::kafka
