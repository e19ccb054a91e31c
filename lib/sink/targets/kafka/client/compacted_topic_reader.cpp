#include "sink/targets/kafka/client/compacted_topic_reader.hpp"

#include <algorithm>
#include <cstdint>
#include <thread>

#include "sink/target.hpp"
#include "sys/time/clock.hpp"

namespace millrace::sink::kafka {
namespace {

// This is shorter than a request's timeout, so that a broker which does not answer is asked only once.
constexpr auto kPropagationTimeout = std::chrono::seconds(9);
constexpr auto kPause = std::chrono::milliseconds(100);

Consumer::Handler store_into(CompactedTopicReader::Entries& entries) {
  return [&entries](const StoredMessage& message) {
    entries[std::string(message.key)] = message.value;
    return true;
  };
}

}  // namespace

// A topic that was just created takes a while to reach every broker and to get a leader.
Consumer::OffsetRange CompactedTopicReader::await_range() {
  const sys::Time deadline = sys::now() + kPropagationTimeout;
  for (;; std::this_thread::sleep_for(kPause)) {
    try {
      if (const auto ranges = consumer_.ranges_of(topic_); !ranges.empty()) return ranges[0];
      throw Transient(fmt::format("kafka: the brokers do not know the topic {}", topic_));
    } catch (const sys::Error&) {
      if (sys::now() > deadline) throw;
    }
  }
}

// Compaction lags, so the topic may be long. The wanted keys are usually near its end, so the search starts
// there and widens.
CompactedTopicReader::Entries CompactedTopicReader::read(const std::vector<std::string>& keys) {
  const auto [begin, end] = await_range();
  for (std::int64_t window = keys.empty() ? end : 256;; window *= 64) {
    Entries entries;
    consumer_.read(topic_, 0, {std::max(begin, end - window), end}, store_into(entries));
    const auto is_found = [&](const std::string& key) { return entries.contains(key); };
    if (end - window <= begin || std::ranges::all_of(keys, is_found)) return entries;
  }
}

CompactedTopicReader::Entries CompactedTopicReader::read_new(std::chrono::milliseconds timeout) {
  Entries entries;
  consumer_.read_new(timeout, store_into(entries));
  return entries;
}

}  // namespace millrace::sink::kafka
