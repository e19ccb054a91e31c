#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "binlog/events/event.hpp"
#include "sys/io/spill_buffer.hpp"

namespace millrace::binlog {

// The events of one transaction, kept until its fate is known: in memory, and beyond a limit compressed in
// a file with no name.
class EventSpool {
 public:
  explicit EventSpool(std::size_t memory_limit = 8 << 20) : memory_limit_(memory_limit) {}

  void add(const Event& event);

  // Takes back the rows that came after the first `count` events. Statements stay: a server logs one that it
  // rolls back only if its effects remain.
  std::uint64_t count() const { return count_; }
  void roll_back_to(std::uint64_t count);

  // For a spool that is kept for long, among any number of others.
  void release_memory();

  // An event's body lasts until the callback returns.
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
