#include "mapreduce/shuffle/sort_buffer.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <array>
#include <numeric>

namespace millrace::mapreduce {
namespace {

using Entry = SortBuffer::Entry;

constexpr std::size_t kPrefixBytes = 7;
constexpr std::uint64_t kKeyGoesOn = 8;
constexpr std::size_t kFewEntries = 24;
constexpr int kWidestDigit = 12;
constexpr int kDeepestNesting = 40;
constexpr std::size_t kTiesAtOnce = 32;
constexpr std::size_t kDeepestTie = 48;

std::uint64_t prefix_of(const Record& record, std::size_t depth) {
  const std::uint64_t left = std::min<std::uint64_t>(record.key_size - depth, kKeyGoesOn);
  const std::uint64_t kept = ~(~std::uint64_t{0} >> (8 * std::min<std::uint64_t>(left, kPrefixBytes)));
  return (__builtin_bswap64(load<std::uint64_t>(record.start + depth)) & kept) | left;
}

bool goes_on(const Entry& entry) { return (entry.prefix & 0xff) == kKeyGoesOn; }

// The digit for one pass of the radix sort: the first bits in which a group's prefixes differ, taken from up
// to three bytes. Text uses few of a byte's bits, so one pass can sort by three decimal digits.
class RadixDigit {
 public:
  RadixDigit(std::uint64_t differing, int most_bits) {
    std::array<int, 3> lows{};
    std::array<int, 3> widths{};
    for (std::size_t i = 0; i < 3 && differing != 0 && bits_ < most_bits; ++i) {
      const int top = 64 - std::countl_zero(differing);
      lows[i] = std::max((top - 1) & ~7, top - (most_bits - bits_));
      widths[i] = top - lows[i];
      bits_ += widths[i];
      differing &= (std::uint64_t{1} << lows[i]) - 1;
    }
    int place = bits_;
    for (std::size_t i = 0; i < 3; ++i) {
      place -= widths[i];
      turns_[i] = lows[i] - place;
      masks_[i] = ((std::uint64_t{1} << widths[i]) - 1) << place;
    }
  }

  std::size_t values() const { return std::size_t{1} << bits_; }
  std::size_t of(std::uint64_t prefix) const {
    return (std::rotr(prefix, turns_[0]) & masks_[0]) | (std::rotr(prefix, turns_[1]) & masks_[1]) |
           (std::rotr(prefix, turns_[2]) & masks_[2]);
  }

 private:
  int bits_ = 0;
  std::array<int, 3> turns_{};
  std::array<std::uint64_t, 3> masks_{};
};

// A stable most-significant-digit radix sort. Each pass moves a group of entries from one array to the other.
class RadixSort {
 public:
  explicit RadixSort(const char* records) : records_(records) {}

  struct Group {
    Entry* entries;
    Entry* spare;
    Entry* home;  // The array in which the sorted entries must end up.
    std::size_t size;
    std::size_t depth;  // The offset in the keys at which the prefixes start.
  };

  void sort(const Group& group) {
    sort(group, 0);
    break_ties();
  }

 private:
  void sort(Group group, int nesting) {
    if (ties_.size() >= kTiesAtOnce) break_ties();
    if (group.size <= kFewEntries) return sort_few(group);
    if (nesting > kDeepestNesting) return sort_by_comparing(group);
    std::uint64_t differing = 0;
    while ((differing = differing_bits(group)) == 0) {
      if (!goes_on(group.entries[0])) return bring_home(group);
      load_next_prefixes(group);
    }
    const RadixDigit digit(differing,
                           std::min(kWidestDigit, static_cast<int>(std::bit_width(group.size)) + 1));
    std::array<std::uint32_t, 1 << kWidestDigit> ends;
    std::fill_n(ends.begin(), digit.values(), 0);
    for (std::size_t i = 0; i < group.size; ++i) ++ends[digit.of(group.entries[i].prefix)];
    std::exclusive_scan(ends.begin(), ends.begin() + digit.values(), ends.begin(), 0U);
    for (std::size_t i = 0; i < group.size; ++i) {
      const Entry entry = group.entries[i];
      group.spare[ends[digit.of(entry.prefix)]++] = entry;
    }
    for (std::size_t begin = 0; begin < group.size;) {
      const std::size_t end = ends[digit.of(group.spare[begin].prefix)];
      sort({group.spare + begin, group.entries + begin, group.home + begin, end - begin, group.depth},
           nesting + 1);
      begin = end;
    }
  }

  void break_ties() {
    while (!ties_.empty()) {
      Group tie = ties_.back();
      ties_.pop_back();
      if (tie.depth > kDeepestTie) {
        sort_by_comparing(tie);
        continue;
      }
      tie.depth += kPrefixBytes;
      for (Entry& entry : std::span(tie.entries, tie.size)) load_prefix(entry, tie.depth);
      sort_few(tie);
    }
  }

  void prefetch_key(const Entry& entry, std::size_t depth) const {
    __builtin_prefetch(records_ + entry.offset);
    __builtin_prefetch(records_ + entry.offset + depth + kLongRecordHeader);
  }

  void load_prefix(Entry& entry, std::size_t depth) const {
    entry.prefix = prefix_of(Record::at(records_ + entry.offset), depth);
  }

  static std::uint64_t differing_bits(const Group& group) {
    std::uint64_t differing = 0;
    for (std::size_t i = 1; i < group.size; ++i)
      differing |= group.entries[i].prefix ^ group.entries[0].prefix;
    return differing;
  }

  static void bring_home(const Group& group) {
    if (group.home != group.entries) std::copy_n(group.entries, group.size, group.home);
  }

  void load_next_prefixes(Group& group) const {
    group.depth += kPrefixBytes;
    for (std::size_t i = 0; i < group.size; ++i) {
      prefetch_key(group.entries[std::min(i + 16, group.size - 1)], group.depth);
      load_prefix(group.entries[i], group.depth);
    }
  }

  bool precedes(const Entry& a, const Entry& b, std::size_t depth) const {
    return Record::at(records_ + a.offset).key().substr(depth) <
           Record::at(records_ + b.offset).key().substr(depth);
  }

  // The fallback for long equal keys, and for keys that are prefixes of one another, where the recursion
  // would have no bound.
  void sort_by_comparing(const Group& group) const {
    bring_home(group);
    std::sort(group.home, group.home + group.size, [&](const Entry& a, const Entry& b) {
      return a.offset < b.offset ? !precedes(b, a, group.depth) : precedes(a, b, group.depth);
    });
  }

  // Sorts a small group by counting each entry's rank, which needs no branch that depends on the keys.
  void sort_few(const Group& group) {
    if (group.size <= 1) return bring_home(group);
    std::array<Entry, kFewEntries> copy;
    const Entry* entries = group.entries;
    if (entries == group.home) entries = std::copy_n(group.entries, group.size, copy.data()) - group.size;
    std::array<std::uint8_t, kFewEntries> taken{};
    bool undecided = false;
    for (std::size_t i = 0; i < group.size; ++i) {
      std::size_t rank = 0;
      for (std::size_t j = 0; j < group.size; ++j) rank += entries[j].prefix < entries[i].prefix;
      const bool is_tied = taken[rank] != 0;
      const bool is_longer = goes_on(entries[i]);
      undecided |= is_tied & is_longer;
      group.home[rank + taken[rank]++] = entries[i];
    }
    if (!undecided) return;
    for (std::size_t rank = 0; rank < group.size; rank += taken[rank]) {
      Entry* const tied = group.home + rank;
      if (taken[rank] > 1 && goes_on(*tied)) postpone({tied, nullptr, tied, taken[rank], group.depth});
    }
  }

  // Breaking a tie needs the records, which are not in the cache. They are prefetched now, and the tie is
  // broken later.
  void postpone(const Group& tie) {
    for (std::size_t i = 0; i < tie.size; ++i) prefetch_key(tie.entries[i], tie.depth + kPrefixBytes);
    ties_.push_back(tie);
  }

  const char* records_;
  std::vector<Group> ties_;
};

}  // namespace

std::uint32_t Partitioner::operator()(std::string_view key) const {
  key = leading_fields(key, key_fields);
  return static_cast<std::uint32_t>((XXH3_64bits(key.data(), key.size()) >> 32) * count >> 32);
}

void SortBuffer::narrow_prefix(std::string_view key) {
  prefix_size_ = count_ == 0 ? key.copy(prefix_, kLongestPrefix) : common_prefix_size(key, common_prefix());
}

std::span<const Entry> SortBuffer::sort(Partitioner partitioner) {
  const std::size_t entries_offset = (used_ + kPadding) / kPadding * kPadding;
  pages_.reserve(entries_offset + 2 * count_ * sizeof(Entry));
  Entry* const home = pages_.as<Entry>(entries_offset);
  Entry* const other = home + count_;
  const bool spread = partitioner.count > 1;

  std::vector<std::uint32_t> ends(partitioner.count);
  const char* next = pages_.data();
  for (std::size_t i = 0; i < count_; ++i) {
    const Record record = Record::at(next);
    const std::uint32_t partition = spread ? partitioner(record.key()) : 0;
    home[i] = {prefix_of(record, prefix_size_), static_cast<std::uint32_t>(next - pages_.data()), partition};
    if (spread) ++ends[partition];
    next = record.end();
  }

  RadixSort radix(pages_.data());
  if (!spread) {
    radix.sort({home, other, home, count_, prefix_size_});
    return {home, count_};
  }
  std::exclusive_scan(ends.begin(), ends.end(), ends.begin(), 0U);
  for (std::size_t i = 0; i < count_; ++i) other[ends[home[i].partition]++] = home[i];
  std::size_t begin = 0;
  for (const std::size_t end : ends) {
    radix.sort({other + begin, home + begin, home + begin, end - begin, prefix_size_});
    begin = end;
  }
  return {home, count_};
}

void SortBuffer::clear() { used_ = count_ = prefix_size_ = 0; }

}  // namespace millrace::mapreduce
