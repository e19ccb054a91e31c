#include "binlog/input/peek_buffer.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

namespace millrace::binlog {

std::string_view PeekBuffer::peek(std::size_t count) {
  constexpr std::size_t kLeastSize = 4 << 10;
  constexpr std::size_t kBlockSize = 256 << 10;
  while (end_ - begin_ < count) {
    // The buffer grows only when reads fill it, so a small compressed transaction needs only a small buffer.
    const bool wants_room = end_ == buffer_.size() && (begin_ == 0 || buffer_.size() < kBlockSize);
    if (begin_ > 0) std::memmove(buffer_.data(), buffer_.data() + begin_, end_ - begin_);
    end_ -= std::exchange(begin_, 0);
    if (wants_room) buffer_.resize(std::clamp(2 * buffer_.size(), kLeastSize, std::max(count, kBlockSize)));
    const std::size_t got = source_.read(std::span(buffer_).subspan(end_));
    if (got == 0) break;
    end_ += got;
  }
  return {buffer_.data() + begin_, std::min(count, end_ - begin_)};
}

}  // namespace millrace::binlog
