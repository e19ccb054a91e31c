#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "binlog/events/event.hpp"
#include "sys/io/spill_buffer.hpp"

namespace millrace::binlog {

// Holds the events of one transaction until it commits or rolls back. Events beyond a memory limit are
// compressed into a temporary file.
class EventSpool {
 public:
  explicit EventSpool(std::size_t memory_limit = 8 << 20) : memory_limit_(memory_limit) {}

  void add(const Event& event);

  // roll_back_to() discards the rows events after the first `count` events. Statements are kept, since a
  // server logs a statement that was rolled back only if its effects remain.
  std::uint64_t count() const { return count_; }
  void roll_back_to(std::uint64_t count);

  // Frees memory, for a prepared XA transaction that may wait a long time among many others.
  void release_memory();

  // Calls `on_event` for each event in order. An event's body is valid only during the call.
  void replay(const std::function<void(const Event&)>& on_event);
  void clear();

 private:
  void spill(std::string_view more = {});

  std::size_t memory_limit_;
  std::string held_;  // What follows the file's content.
  sys::SpillBuffer file_{0};
  std::uint64_t count_ = 0;
  std::vector<std::pair<std::uint64_t, std::uint64_t>> undone_;  // Ascending ranges of events.
};

}  // namespace millrace::binlog
