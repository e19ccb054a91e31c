#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "mapreduce/job.hpp"
#include "mapreduce/progress_reporter.hpp"
#include "mapreduce/shuffle/record.hpp"
#include "sys/io/fd.hpp"

struct ZSTD_CCtx_s;
struct ZSTD_DCtx_s;

// A map writes one file of runs. A run is records in order of partition and key: some blocks, and then the
// offset of each in eight bytes. A block holds whole records of one partition:
//
//   BlockHeader    the start of its first key    the records, as one zstd frame
//
// A reader finds its part by bisecting the blocks, so the map need not know where key ranges will be cut.
namespace millrace::mapreduce {

inline constexpr std::size_t kBlockSize = 64 << 10;

// Keys are cut to this size in block headers, and hence in samples and the bounds of ranges.
inline constexpr std::size_t kLongestBound = 256;

struct BlockHeader {
  std::uint64_t checksum;  // XXH3 of the rest of this and of the key, seeded with the block's number.
  std::uint64_t frame_checksum;
  std::uint32_t partition;
  std::uint32_t key_size;
  std::uint32_t frame_size;
  std::uint32_t records_size;
};

// What one reduce reads.
struct KeyRange {
  std::uint32_t partition = 0;
  std::string from{};
  std::optional<std::string> before{};
  void fields(auto& each) { each(partition, from, before); }
};

class RunWriter {
 public:
  // Blocks whose number is `first` plus a multiple of `stride` give a sample. A stride of 0 gives none.
  struct Sampling {
    std::uint32_t stride = 0;
    std::uint32_t first = 0;
  };

  RunWriter(int zstd_level, ProgressReporter& reporter);

  // Starts on an empty file.
  void open(int fd, std::string name, Sampling sampling);

  // `encoded` is a whole record, followed by kSlack.
  void add(std::uint32_t partition, std::string_view encoded) {
    commit(copy_padded(room(partition, encoded.size()), encoded));
  }

  // The same in two steps, for a caller that builds the record in place.
  char* room(std::uint32_t partition, std::size_t size) {
    if (partition != partition_ || used_ + size > kBlockSize) [[unlikely]] {
      start_block(partition, size);
    }
    return block_.data() + used_;
  }
  void commit(const char* end) {
    used_ = static_cast<std::size_t>(end - block_.data());
    ++result_.stats.records_out;
  }

  void end_run(std::string_view common_prefix);

  // Writes what is held, and describes the file.
  TaskResult close();

 private:
  void start_block(std::uint32_t partition, std::size_t size);
  void end_block();
  char* output_room(std::size_t size);
  void flush();

  int zstd_level_;
  ProgressReporter& reporter_;
  std::unique_ptr<ZSTD_CCtx_s, std::size_t (*)(ZSTD_CCtx_s*)> compressor_;
  int fd_ = -1;
  std::string name_;
  Sampling sampling_;
  std::uint64_t blocks_written_ = 0;
  PageBuffer block_{kBlockSize};
  std::size_t used_ = 0;
  std::uint32_t partition_ = 0;
  PageBuffer output_{8 * kBlockSize};
  std::size_t output_used_ = 0;
  std::vector<std::uint64_t> offsets_;
  std::uint32_t largest_block_ = 0;
  TaskResult result_;
};

// What the readers of one merge share.
struct BlockDecoder {
  BlockDecoder();
  std::unique_ptr<ZSTD_DCtx_s, std::size_t (*)(ZSTD_DCtx_s*)> context;
  PageBuffer stored{2 * kBlockSize};
};

class RunReader {
 public:
  // Damage is blamed on `map`, or is a plain error if there is none.
  struct Origin {
    std::string name;
    std::optional<std::uint32_t> map;
  };

  RunReader(sys::UniqueFd file, Origin origin, const SortedRun& run, KeyRange range, BlockDecoder& decoder);

  // Some whole records of the range, followed by kSlack, which last until the next call. Empty at the end.
  std::string_view next_block();

 private:
  struct BlockInfo {
    BlockHeader header;
    std::string key;
    std::uint64_t frame_offset;
  };

  [[noreturn]] void report_damage(std::string_view cause) const;
  BlockInfo parse_head(std::string_view bytes, std::uint64_t offset, std::uint32_t number) const;
  BlockInfo read_head(std::uint32_t number) const;
  bool is_past_range(const BlockInfo& head) const;
  std::string_view decode_block();

  sys::UniqueFd file_;
  Origin origin_;
  SortedRun run_;
  KeyRange range_;
  BlockDecoder* decoder_;
  std::uint32_t number_ = 0;       // Of the block that `head_` describes.
  std::optional<BlockInfo> head_;  // Nothing once the range is read.
  bool started_ = false;
  std::vector<char> records_;
};

}  // namespace millrace::mapreduce
