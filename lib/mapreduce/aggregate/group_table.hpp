#pragma once

#include <array>
#include <optional>
#include <vector>

#include "mapreduce/aggregate/aggregator.hpp"
#include "mapreduce/shuffle/sort_buffer.hpp"
#include "mapreduce/shuffle/sorted_run.hpp"

namespace millrace::mapreduce {

// Does the GROUP BY of a map task: it combines the rows of each key in memory, so that less data goes to the
// reduces. It is a hash index over a SortBuffer whose records hold each key's aggregate states. When memory
// is full, the groups are written as a sorted run.
//
// Rows are added in batches. The slots of a whole batch are prefetched, and then their records, so that the
// cache misses of a large table overlap.
//
// Rows are added in batches. The slots of a whole batch are prefetched, and then their records, so that the
// cache misses of a large table overlap.
class GroupTable {
 public:
  GroupTable(Aggregator aggregator, std::size_t memory, Partitioner partitioner, RunWriter& writer);

  Aggregator& aggregator() { return aggregator_; }

  // The caller stores the next row's aggregate states here, and then calls add().
  AggregateState* next_row() { return &row_totals_[waiting_ * aggregator_.width()]; }

  // `key` must be padded.
  void add(std::string_view key) {
    keys_.reserve(keys_used_ + key.size());
    copy_padded(keys_.data() + keys_used_, key);
    rows_[waiting_++] = {hash_of(key), static_cast<std::uint32_t>(key.size()), keys_used_};
    keys_used_ += key.size();
    if (waiting_ == kBatch || keys_used_ > kBatchBytes) add_waiting_rows();
  }

  // From now on, writes `value` for each key in place of its aggregate states.
  void write_constant(std::string_view value) { constant_ = std::string(value); }

  // Writes the remaining groups as a sorted run.
  void finish();

 private:
  static constexpr std::size_t kBatch = 256;
  static constexpr std::size_t kBatchBytes = 64 << 10;

  // One entry of the hash index: a key's hash, and the offset of the key's record in `groups_`.
  struct Slot {
    std::uint32_t hash;  // Odd, so that 0 marks a free slot.
    std::uint32_t offset;
  };
  // An input row that waits to be added with its batch. Its key is in `keys_`.
  struct Row {
    std::uint32_t hash;
    std::uint32_t key_size;
    std::size_t key_offset;
  };

  static std::uint64_t mix(std::uint64_t a, std::uint64_t b) {
    const Uint128 product = Uint128{a ^ 0x9e3779b97f4a7c15} * (b ^ 0xd6e8feb86659fd93);
    return static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64);
  }
  static std::uint32_t hash_of(std::string_view key) {
    std::uint64_t state = key.size();
    for (; key.size() > 16; key.remove_prefix(16)) {
      state = mix(load<std::uint64_t>(key.data()) + state, load<std::uint64_t>(key.data() + 8));
    }
    const Uint128 rest = load<Uint128>(key.data()) & leading_bytes(key.size());
    state = mix(static_cast<std::uint64_t>(rest) + state, static_cast<std::uint64_t>(rest >> 64));
    return static_cast<std::uint32_t>(state * 0x9e3779b97f4a7c15 >> 32) | 1;
  }

  std::size_t slot_count() const { return std::size_t{1} << (32 - shift_); }
  void add_waiting_rows();
  void add_row(const Row& row, const AggregateState* totals);
  void grow();
  void spill();
  void clear_index(std::size_t used_slots);

  Aggregator aggregator_;
  Partitioner partitioner_;
  RunWriter& writer_;
  std::optional<std::string> constant_;
  std::size_t max_slots_;
  int shift_;
  PageBuffer slots_;
  SortBuffer groups_;

  std::array<Row, kBatch> rows_{};
  std::vector<AggregateState> row_totals_;
  std::size_t waiting_ = 0;
  PageBuffer keys_{2 * kBatchBytes};
  std::size_t keys_used_ = 0;
};

}  // namespace millrace::mapreduce
