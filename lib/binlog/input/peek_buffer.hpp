#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "sys/io/stream.hpp"

namespace millrace::binlog {

// Buffers a source so that events can be looked at whole.
class PeekBuffer {
 public:
  explicit PeekBuffer(sys::Source& source) : source_(source) {}

  // The next `count` bytes, or all that are left. The view lasts until the next peek. Memory grows with what
  // arrives, so a damaged count costs nothing.
  std::string_view peek(std::size_t count);
  void skip(std::size_t count) { begin_ += count; }

 private:
  sys::Source& source_;
  std::string buffer_;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
};

}  // namespace millrace::binlog
