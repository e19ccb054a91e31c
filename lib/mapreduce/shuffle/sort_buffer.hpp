#pragma once

#include <span>
#include <string>
#include <vector>

#include "mapreduce/shuffle/record.hpp"

namespace millrace::mapreduce {

// Assigns keys to partitions, by a hash that is the same on every machine.
struct Partitioner {
  std::uint32_t count = 1;
  std::uint32_t key_fields = 0;  // How many of a key's fields are hashed. 0: all.
  std::uint32_t operator()(std::string_view key) const;
};

// Collects a map's records in memory until they are written as a sorted run. It sorts them by partition, then
// key, then order of arrival.
class SortBuffer {
 public:
  // A small sort key that stands for the record at `offset`, so that sorting need not move the records.
  struct Entry {
    std::uint64_t prefix;  // Seven bytes of the key, and then its remaining length, or 8 if it is longer.
    std::uint32_t offset;
    std::uint32_t partition;
  };

  // `budget` is the memory for the records and for sorting them. The caller must check full() to stay within
  // it.
  explicit SortBuffer(std::size_t budget) : pages_(budget + (64 << 10)), budget_(budget) {}

  bool full(std::size_t held_elsewhere = 0) const {
    return used_ + count_ * 2 * sizeof(Entry) + held_elsewhere >= budget_;
  }
  bool empty() const { return count_ == 0; }
  std::size_t count() const { return count_; }

  // Copies `text`, a padded key and value, and reserves `extra` more bytes of value for the caller to fill.
  // Returns the record's offset.
  std::uint32_t append(std::string_view text, std::size_t key_size, std::size_t extra = 0) {
    pages_.reserve(used_ + kLongRecordHeader + text.size() + extra);
    char* key = write_record_header(pages_.data() + used_, key_size, text.size() - key_size + extra);
    const char* end = copy_padded(key, text) + extra;
    if (!shares_prefix(text.data(), key_size)) [[unlikely]] {
      narrow_prefix(text.substr(0, key_size));
    }
    const auto offset = static_cast<std::uint32_t>(used_);
    used_ = static_cast<std::size_t>(end - pages_.data());
    ++count_;
    return offset;
  }

  char* at(std::uint32_t offset) const { return pages_.data() + offset; }
  char* end() const { return pages_.data() + used_; }
  std::string_view common_prefix() const { return {prefix_, prefix_size_}; }

  // Calls `take(partition, encoded, record)` for each record in order, and empties the buffer.
  template <typename Take>
  void drain(Partitioner partitioner, Take take) {
    const std::span<const Entry> entries = sort(partitioner);
    for (std::size_t i = 0; i < entries.size(); ++i) take_entry(entries, i, take);
    clear();
  }

  // The steps of drain(), for a caller that hands out records one at a time. The entries are valid until the
  // next append().
  std::span<const Entry> sort(Partitioner partitioner);
  void clear();

  template <typename Take>
  void take_entry(std::span<const Entry> entries, std::size_t i, Take&& take) const {
    const char* ahead = at(entries[std::min(i + kLookAhead, entries.size() - 1)].offset);
    __builtin_prefetch(ahead);
    __builtin_prefetch(ahead + 48);
    const char* header = at(entries[i].offset);
    const Record record = Record::at(header);
    take(entries[i].partition, std::string_view(header, record.end()), record);
  }

 private:
  static constexpr std::size_t kLookAhead = 24;
  static constexpr std::size_t kLongestPrefix = 256;

  bool shares_prefix(const char* key, std::size_t size) const {
    if (size < prefix_size_ || count_ == 0) return false;
    if (prefix_size_ >= 8) return std::memcmp(key, prefix_, prefix_size_) == 0;
    const std::uint64_t differing = load<std::uint64_t>(key) ^ load<std::uint64_t>(prefix_);
    return (differing & ((std::uint64_t{1} << (8 * prefix_size_)) - 1)) == 0;
  }
  void narrow_prefix(std::string_view key);

  PageBuffer pages_;
  std::size_t budget_;
  std::size_t used_ = 0;
  std::size_t count_ = 0;
  std::size_t prefix_size_ = 0;
  char prefix_[kLongestPrefix] = {};
};

}  // namespace millrace::mapreduce
