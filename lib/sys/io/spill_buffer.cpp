#include "sys/io/spill_buffer.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "sys/error.hpp"
#include "sys/io/files.hpp"

namespace millrace::sys {

constexpr std::uint64_t kBlockSize = 128 << 10;

SpillBuffer::SpillBuffer(UniqueFd file, std::string path)
    : size_(file_size(file.get(), path)), file_(std::move(file)), name_(std::move(path)), has_path_(true) {}

void SpillBuffer::truncate(std::uint64_t size) {
  if (file_) truncate_file(file_.get(), size, name());
  if (!file_) memory_.resize(size);
  size_ = size;
}

void SpillBuffer::sync() const {
  if (has_path_) sync_file(file_.get(), name_);
}

void SpillBuffer::clear() {
  size_ = 0;
  memory_.clear();
  file_.reset();
}

void SpillBuffer::append(const SpillBuffer& other) {
  other.read([this](std::string_view bytes) { append(bytes); });
}

void SpillBuffer::write_at(std::uint64_t offset, std::string_view bytes) {
  const std::uint64_t end = offset + bytes.size();
  if (!file_ && end > memory_limit_) {
    file_ = anonymous_file();
    name_ = fmt::format("a temporary file in {} (TMPDIR)", spill_directory());
    write_file(0, std::exchange(memory_, {}));
  }
  if (file_) {
    write_file(offset, bytes);
  } else {
    if (offset > memory_.size()) memory_.resize(offset);
    memory_.replace(offset, bytes.size(), bytes);
  }
  size_ = std::max(size_, end);
}

void SpillBuffer::write_file(std::uint64_t offset, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::pwrite(file_.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) fail_errno("write {}", name());
    bytes.remove_prefix(static_cast<std::size_t>(written));
    offset += static_cast<std::uint64_t>(written);
  }
}

std::size_t SpillBuffer::read_at(std::uint64_t offset, std::span<char> into) const {
  if (offset >= size_) return 0;
  if (!file_) return memory_.copy(into.data(), into.size(), offset);
  into = into.first(std::min(into.size(), size_ - offset));
  if (sys::read_at(file_.get(), into, offset, name_) != into.size()) fail("{} was cut short", name_);
  return into.size();
}

std::string SpillBuffer::read_at(std::uint64_t offset, std::size_t size) const {
  if (offset >= size_) return {};
  if (!file_) return memory_.substr(offset, size);
  std::string bytes(std::min(size, size_ - offset), '\0');
  read_at(offset, bytes);
  return bytes;
}

void SpillBuffer::read(std::uint64_t offset, std::uint64_t size, const Reader& reader) const {
  if (size == 0) return;
  if (!file_) return reader(std::string_view(memory_).substr(offset, size));
  std::string block(std::min(kBlockSize, size), '\0');
  for (const std::uint64_t end = offset + size; offset < end; offset += kBlockSize) {
    reader({block.data(), read_at(offset, {block.data(), std::min(kBlockSize, end - offset)})});
  }
}

void SpillBuffer::discard(std::uint64_t offset, std::uint64_t size) {
  if (!file_ || size < kBlockSize) return;
  ::fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(offset),
              static_cast<off_t>(size));
}

void SpillBuffer::append_record(std::string_view record) {
  const std::size_t size = record.size();
  append(std::string(reinterpret_cast<const char*>(&size), sizeof size).append(record));
}

std::string SpillBuffer::read_record(std::uint64_t& offset) const {
  std::size_t size = 0;
  read_at(offset, sizeof size).copy(reinterpret_cast<char*>(&size), sizeof size);
  offset += sizeof size + size;
  return read_at(offset - size, size);
}

std::size_t SpillSource::read(std::span<char> into) {
  const std::size_t count = buffer_.read_at(offset_, into);
  offset_ += count;
  return count;
}

}  // namespace millrace::sys
