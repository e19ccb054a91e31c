#include "mapreduce/aggregate/group_table.hpp"

namespace millrace::mapreduce {
namespace {

constexpr std::size_t kFewestSlots = 1 << 10;
constexpr int kFirstShift = 32 - std::countr_zero(kFewestSlots);

}  // namespace

// The index gets a sixth of the memory, plus room for the old index while it doubles.
GroupTable::GroupTable(Aggregator aggregator, std::size_t memory, Partitioner partitioner, RunWriter& writer)
    : aggregator_(std::move(aggregator)),
      partitioner_(partitioner),
      writer_(writer),
      max_slots_(std::bit_floor(std::max(memory / 6 / sizeof(Slot), kFewestSlots))),
      shift_(kFirstShift),
      slots_(kFewestSlots * sizeof(Slot)),
      groups_(memory - std::min(memory / 2, max_slots_ * sizeof(Slot) * 3 / 2)),
      row_totals_(kBatch * aggregator_.width()) {}

inline void GroupTable::add_row(const Row& row, const AggregateState* totals) {
  Slot* const slots = slots_.as<Slot>();
  const char* const key = keys_.data() + row.key_offset;
  for (std::size_t place = row.hash >> shift_;; place = (place + 1) & (slot_count() - 1)) {
    Slot& slot = slots[place];
    if (slot.hash == row.hash) {
      const Record group = Record::at(groups_.at(slot.offset));
      if (group.key_size != row.key_size || !same_bytes(group.start, key, row.key_size)) continue;
      return aggregator_.merge(reinterpret_cast<AggregateState*>(const_cast<char*>(group.value().data())),
                               totals);
    }
    if (slot.hash == 0) {
      slot = {row.hash, groups_.append({key, row.key_size}, row.key_size,
                                       aggregator_.width() * sizeof(AggregateState))};
      AggregateState* const fresh = reinterpret_cast<AggregateState*>(groups_.end()) - aggregator_.width();
      for (std::size_t i = 0; i < aggregator_.width(); ++i) fresh[i] = totals[i];
      return;
    }
  }
}

void GroupTable::add_waiting_rows() {
  const Slot* const slots = slots_.as<Slot>();
  const std::size_t width = aggregator_.width();
  for (std::size_t i = 0; i < waiting_; ++i) __builtin_prefetch(&slots[rows_[i].hash >> shift_]);
  for (std::size_t i = 0; i < waiting_; ++i) {
    // The padding after the last slot is zeros, so looking one slot further is safe.
    const Slot* slot = &slots[rows_[i].hash >> shift_];
    slot += slot->hash != rows_[i].hash;
    slot += slot->hash != rows_[i].hash;
    const char* group = groups_.at(slot->offset & -std::uint32_t{slot->hash == rows_[i].hash});
    __builtin_prefetch(group);
    __builtin_prefetch(group + 1 + rows_[i].key_size + width * sizeof(AggregateState));
  }
  for (std::size_t i = 0; i < waiting_; ++i) add_row(rows_[i], &row_totals_[i * width]);
  waiting_ = keys_used_ = 0;

  const std::size_t groups = groups_.count() + kBatch;
  if (slot_count() < max_slots_ && 4 * groups > slot_count()) grow();
  if (3 * groups > 2 * slot_count() || groups_.full(aggregator_.large_bytes())) spill();
}

// A slot's position comes from the top bits of its hash, so the old and the new table are both walked in
// order.
void GroupTable::grow() {
  const std::size_t old_count = slot_count();
  --shift_;
  PageBuffer old(slot_count() * sizeof(Slot));
  old.swap(slots_);
  Slot* const slots = slots_.as<Slot>();
  for (const Slot& slot : std::span(old.as<Slot>(), old_count)) {
    if (slot.hash == 0) continue;
    std::size_t place = slot.hash >> shift_;
    while (slots[place].hash != 0) place = (place + 1) & (slot_count() - 1);
    slots[place] = slot;
  }
}

void GroupTable::spill() {
  if (groups_.empty()) return;
  const std::size_t used_slots = groups_.count();
  const std::string common_prefix(groups_.common_prefix());
  groups_.drain(partitioner_, [&](std::uint32_t partition, std::string_view, const Record& group) {
    const std::string_view value =
        constant_ ? *constant_
                  : aggregator_.encode(reinterpret_cast<const AggregateState*>(group.value().data()));
    char* to = writer_.room(partition, kLongRecordHeader + group.key_size + value.size());
    to = copy_padded(write_record_header(to, group.key_size, value.size()), group.key());
    writer_.commit(constant_ ? std::copy(value.begin(), value.end(), to) : copy_padded(to, value));
  });
  writer_.end_run(common_prefix);
  clear_index(used_slots);
  aggregator_.forget_large();
}

// An index that grew for one large file is shrunk, or every small file after it would pay to clear it.
void GroupTable::clear_index(std::size_t used_slots) {
  if (slot_count() > kFewestSlots && used_slots < slot_count() / 64) {
    shift_ = kFirstShift;
    PageBuffer(slot_count() * sizeof(Slot)).swap(slots_);
  } else {
    std::memset(slots_.data(), 0, slot_count() * sizeof(Slot));
  }
}

void GroupTable::finish() {
  add_waiting_rows();
  spill();
}

}  // namespace millrace::mapreduce
