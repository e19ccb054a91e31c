#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "sys/io/fd.hpp"

namespace millrace::batch {

// Bytes that are kept in memory while they are few, and otherwise in a file with no name.
class Spool {
 public:
  using Reader = std::function<void(std::string_view)>;

  Spool() = default;
  explicit Spool(std::size_t memory) : memory_limit_(memory) {}

  // The bytes of a file that outlasts us.
  Spool(sys::UniqueFd file, std::string path);

  std::uint64_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  void clear();
  void truncate(std::uint64_t size);

  // Does nothing unless the file outlasts us.
  void sync() const;

  void append(std::string_view bytes) { write_at(size_, bytes); }
  void append(const Spool& other);

  // A gap before `offset` reads as zeros.
  void write_at(std::uint64_t offset, std::string_view bytes);

  // Less than `size` only at the end.
  std::string read_at(std::uint64_t offset, std::size_t size) const;

  // Both pass the bytes on in blocks.
  void read(const Reader& reader) const { read(0, size_, reader); }
  void read(std::uint64_t offset, std::uint64_t size, const Reader& reader) const;

  // Gives back the disk space of bytes that will not be read again, where the file system can.
  void discard(std::uint64_t offset, std::uint64_t size);

  // Strings with their sizes. Reading moves `offset` on to the next.
  void append_record(std::string_view record);
  std::string read_record(std::uint64_t& offset) const;

 private:
  std::string name() const;
  void write_file(std::uint64_t offset, std::string_view bytes);

  std::size_t memory_limit_ = 128 << 10;
  std::uint64_t size_ = 0;
  std::string memory_;
  sys::UniqueFd file_;
  std::string path_;  // Empty if the file has no name.
};

}  // namespace millrace::batch
