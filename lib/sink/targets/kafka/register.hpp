#pragma once

#include <chrono>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "sink/targets/kafka/consumer.hpp"

namespace millrace::sink::kafka {

// Reads the first partition of a compacted topic as a map. A deleted key has an empty value.
class Register {
 public:
  using Entries = std::map<std::string, std::string>;

  Register(Consumer& consumer, std::string topic) : consumer_(consumer), topic_(std::move(topic)) {}
  Register(const Register&) = delete;
  Register& operator=(const Register&) = delete;
  ~Register() { consumer_.stop(); }

  // The last value of each of these keys, and perhaps of others. No keys stand for all. The topic is known to
  // exist, so this waits for a broker that has not yet heard of it.
  Entries read(const std::vector<std::string>& keys);

  // What has arrived since. Waits only if that is nothing.
  Entries news(std::chrono::milliseconds patience);

 private:
  Consumer::Range await_range();

  Consumer& consumer_;
  std::string topic_;
};

}  // namespace millrace::sink::kafka
