#pragma once

#include <chrono>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "sink/targets/kafka/client/consumer.hpp"

namespace millrace::sink::kafka {

// A CompactedTopicReader reads the first partition of a compacted topic as a map from each key to its latest
// value. A deleted key has an empty value.
class CompactedTopicReader {
 public:
  using Entries = std::map<std::string, std::string>;

  CompactedTopicReader(Consumer& consumer, std::string topic)
      : consumer_(consumer), topic_(std::move(topic)) {}
  CompactedTopicReader(const CompactedTopicReader&) = delete;
  CompactedTopicReader& operator=(const CompactedTopicReader&) = delete;
  ~CompactedTopicReader() { consumer_.stop(); }

  // Returns the latest value of each of `keys`, and perhaps of other keys. Empty `keys` reads the whole
  // topic. The topic must exist, so this waits for a broker that has not heard of it yet.
  Entries read(const std::vector<std::string>& keys);

  // Returns the entries written since the last read. If there are none, waits up to `timeout`.
  Entries read_new(std::chrono::milliseconds timeout);

 private:
  Consumer::OffsetRange await_range();

  Consumer& consumer_;
  std::string topic_;
};

}  // namespace millrace::sink::kafka
