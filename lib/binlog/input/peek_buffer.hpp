#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "sys/io/stream.hpp"

namespace millrace::binlog {

// A read buffer for binlog files, which lets the caller look at a whole event before consuming it.
class PeekBuffer {
 public:
  explicit PeekBuffer(sys::Source& source) : source_(source) {}

  // Returns the next `count` bytes, or fewer at the end of the input. The view is valid until the next
  // peek(). The buffer grows only as bytes arrive, so a damaged count wastes no memory.
  std::string_view peek(std::size_t count);
  void skip(std::size_t count) { begin_ += count; }

 private:
  sys::Source& source_;
  std::string buffer_;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
};

}  // namespace millrace::binlog
