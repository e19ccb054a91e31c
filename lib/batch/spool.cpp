#include "batch/spool.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "sys/error.hpp"
#include "sys/io/files.hpp"

namespace millrace::batch {

constexpr std::uint64_t kBlockSize = 128 << 10;

Spool::Spool(sys::UniqueFd file, std::string path)
    : size_(sys::file_size(file.get(), path)), file_(std::move(file)), path_(std::move(path)) {}

std::string Spool::name() const {
  return path_.empty() ? fmt::format("a temporary file in {} (TMPDIR)", sys::spill_directory()) : path_;
}

void Spool::truncate(std::uint64_t size) {
  if (file_) sys::truncate_file(file_.get(), size, name());
  if (!file_) memory_.resize(size);
  size_ = size;
}

void Spool::sync() const {
  if (!path_.empty()) sys::sync_file(file_.get(), path_);
}

void Spool::clear() {
  size_ = 0;
  memory_.clear();
  file_.reset();
}

void Spool::append(const Spool& other) {
  other.read([this](std::string_view bytes) { append(bytes); });
}

void Spool::write_at(std::uint64_t offset, std::string_view bytes) {
  const std::uint64_t end = offset + bytes.size();
  if (!file_ && end > memory_limit_) {
    file_ = sys::anonymous_file();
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

void Spool::write_file(std::uint64_t offset, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::pwrite(file_.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) sys::fail_errno("write {}", name());
    bytes.remove_prefix(static_cast<std::size_t>(written));
    offset += static_cast<std::uint64_t>(written);
  }
}

std::string Spool::read_at(std::uint64_t offset, std::size_t size) const {
  if (offset >= size_) return {};
  if (!file_) return memory_.substr(offset, size);
  std::string bytes(std::min(size, size_ - offset), '\0');
  if (sys::read_at(file_.get(), bytes, offset, path_.empty() ? "a temporary file" : path_.c_str()) !=
      bytes.size())
    sys::fail("{} was cut short", name());
  return bytes;
}

void Spool::read(std::uint64_t offset, std::uint64_t size, const Reader& reader) const {
  if (size == 0) return;
  if (!file_) return reader(std::string_view(memory_).substr(offset, size));
  for (const std::uint64_t end = offset + size; offset < end; offset += kBlockSize) {
    reader(read_at(offset, std::min(kBlockSize, end - offset)));
  }
}

void Spool::discard(std::uint64_t offset, std::uint64_t size) {
  if (!file_ || size < kBlockSize) return;
  ::fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(offset),
              static_cast<off_t>(size));
}

void Spool::append_record(std::string_view record) {
  const std::size_t size = record.size();
  append(std::string(reinterpret_cast<const char*>(&size), sizeof size).append(record));
}

std::string Spool::read_record(std::uint64_t& offset) const {
  std::size_t size = 0;
  read_at(offset, sizeof size).copy(reinterpret_cast<char*>(&size), sizeof size);
  offset += sizeof size + size;
  return read_at(offset - size, size);
}

}  // namespace millrace::batch
