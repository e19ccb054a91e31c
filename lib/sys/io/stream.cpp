#include "sys/io/stream.hpp"

#include "sys/io/fd.hpp"

namespace millrace::sys {

constexpr std::size_t kBlockSize = 128 << 10;

std::size_t read_fully(Source& source, std::span<char> into) {
  std::size_t filled = 0;
  while (filled < into.size()) {
    const std::size_t got = source.read(into.subspan(filled));
    if (got == 0) break;
    filled += got;
  }
  return filled;
}

std::size_t FdSource::read(std::span<char> into) { return read_some(fd_, into, name_); }

void FdSink::write(std::string_view bytes) {
  if (held_.size() + bytes.size() > kBlockSize) flush();
  if (bytes.size() >= kBlockSize / 2 && held_.empty()) {
    write_all(fd_, bytes, name_);
  } else {
    held_.append(bytes);
  }
}

void FdSink::flush() {
  write_all(fd_, held_, name_);
  held_.clear();
}

}  // namespace millrace::sys
