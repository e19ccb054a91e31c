#include "mapreduce/text/words.hpp"

#include <utf8proc.h>

#include <algorithm>
#include <utility>

namespace millrace::mapreduce {
namespace {

constexpr std::size_t kInlineBytes = 16;
constexpr std::size_t kBatch = 256;
constexpr std::size_t kFewestSlots = 4 * kBatch;
constexpr std::size_t kFirstSlots = 1 << 15;

enum : std::uint8_t { kUnknown, kLetter, kOther };

std::size_t place_of(std::uint64_t head, std::uint64_t tail, std::size_t slot_count) {
  const Uint128 product = Uint128{head ^ 0x9e3779b97f4a7c15} * (tail ^ 0xd6e8feb86659fd93);
  return ((static_cast<std::uint64_t>(product) >> 32) ^ static_cast<std::uint64_t>(product >> 64)) &
         (slot_count - 1);
}

bool is_letter(std::uint32_t code) {
  const utf8proc_category_t category = utf8proc_category(static_cast<utf8proc_int32_t>(code));
  return category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_LO;
}

}  // namespace

// The limit allows for growing, when the old and the new table exist together.
WordCounter::WordCounter(std::size_t memory, Emit emit, const ByteScanner& scanner)
    : emit_(std::move(emit)),
      scanner_(scanner),
      max_slots_(std::bit_floor(std::max(memory * 2 / 3 / sizeof(Slot), kFewestSlots))),
      slot_count_(std::min(max_slots_, kFirstSlots)),
      slots_(slot_count_ * sizeof(Slot)),
      known_classes_(0x10000, kUnknown) {}

const char* WordCounter::count(std::string_view text) {
  checked_end_ = text.data();
  first_invalid_ = nullptr;
  while (!text.empty()) text.remove_prefix(count_piece(text));
  return first_invalid_;
}

// Counts the words in the first piece of `text`, and returns where the next piece starts.
std::size_t WordCounter::count_piece(std::string_view text) {
  std::size_t size = std::min(text.size(), kScanSize);
  ByteMask letters{};
  ByteMask wide;
  if (scanner_.mark_letters(text.substr(0, size), letters, wide))
    mark_wide_letters(text, size, wide, letters);
  Offsets edges;
  std::size_t words = scanner_.find_edges(letters, size, edges) / 2;
  if (size < text.size() && words > 0 && edges[2 * words - 1] == size) {
    // The last word may continue, so the next piece starts with it, unless it fills this whole piece.
    size = edges[2 * --words];
    if (size == 0) {
      while (const std::size_t letter = letter_size(text.substr(size))) size += letter;
      emit_(text.substr(0, size), 1);
    }
  }
  for (std::size_t done = 0; done < words; done += kBatch) {
    if (2 * (used_ + kBatch) > slot_count_) make_room();
    count_words(text.data(), &edges[2 * done], std::min(kBatch, words - done));
  }
  return size;
}

// The size of the letter that `text` starts with, or 0 if it starts with none.
[[gnu::always_inline]] inline std::size_t WordCounter::letter_size(std::string_view text) {
  if (text.empty()) return 0;
  const auto bytes = load<std::uint32_t>(text.data());
  std::uint32_t code = 0;
  std::size_t size = 0;
  if ((bytes & 0xc0e0) == 0x80c0) {
    code = (bytes & 0x1f) << 6 | (bytes >> 8 & 0x3f);
    size = code >= 0x80 ? 2 : 0;
  } else if ((bytes & 0xc0c0f0) == 0x8080e0) {
    code = (bytes & 0x0f) << 12 | (bytes >> 2 & 0xfc0) | (bytes >> 16 & 0x3f);
    size = code >= 0x800 ? 3 : 0;
  } else if ((bytes & 0xc0c0c0f8) == 0x808080f0) {
    code = (bytes & 7) << 18 | (bytes << 4 & 0x3f000) | (bytes >> 10 & 0xfc0) | (bytes >> 24 & 0x3f);
    return text.size() >= 4 && code >= 0x10000 && code <= 0x10ffff && is_letter(code) ? 4 : 0;
  } else {
    return ((bytes & 0xff) | 0x20) - 'a' < 26 ? 1 : 0;
  }
  std::uint8_t& known = known_classes_[code];
  if (known == kUnknown) [[unlikely]] {
    known = is_letter(code) ? kLetter : kOther;
  }
  return known == kLetter && size <= text.size() ? size : 0;
}

// `text` starts with a byte past ASCII that is no part of a letter.
void WordCounter::check_encoding(std::string_view text) {
  if (text.data() < checked_end_ || first_invalid_ != nullptr) return;
  utf8proc_int32_t code = 0;
  const utf8proc_ssize_t size = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                                 static_cast<utf8proc_ssize_t>(text.size()), &code);
  if (size < 0) first_invalid_ = text.data();
  if (size > 0) checked_end_ = text.data() + size;
}

// A letter that starts in the piece is marked whole, even where it reaches past the end.
void WordCounter::mark_wide_letters(std::string_view text, std::size_t size, const ByteMask& wide,
                                    ByteMask& letters) {
  for (std::size_t word = 0; word * 64 < size; ++word) {
    Uint128 found = 0;
    for (std::uint64_t left = wide[word] & ~letters[word]; left != 0;) {
      const int bit = std::countr_zero(left);
      const std::size_t at = word * 64 + static_cast<std::size_t>(bit);
      const std::string_view rest(text.data() + at, text.size() - at);
      const std::uint64_t bytes = (1U << letter_size(rest)) - 1;
      if (bytes == 0) check_encoding(rest);
      found |= Uint128{bytes} << bit;
      left &= ~((bytes | 1) << bit);
    }
    letters[word] |= static_cast<std::uint64_t>(found);
    letters[word + 1] |= static_cast<std::uint64_t>(found >> 64);
  }
}

// The first loop prefetches each word's slot, so that the second finds it in the cache.
void WordCounter::count_words(const char* text, const std::uint32_t* edges, std::size_t words) {
  struct HashedWord {
    std::uint64_t head;
    std::uint64_t tail;
    std::size_t place;
  };
  std::array<HashedWord, kBatch> batch;
  Slot* const slots = slots_.as<Slot>();
  const std::size_t slot_count = slot_count_;
  HashedWord* end = batch.data();
  for (const std::uint32_t* edge = edges; edge != edges + 2 * words; edge += 2) {
    const char* word = text + edge[0];
    const std::size_t size = edge[1] - edge[0];
    if (size > kInlineBytes) [[unlikely]] {
      emit_({word, size}, 1);
      continue;
    }
    const Uint128 bytes = load<Uint128>(word) & leading_bytes(size);
    const auto head = static_cast<std::uint64_t>(bytes);
    const auto tail = static_cast<std::uint64_t>(bytes >> 64);
    const std::size_t place = place_of(head, tail, slot_count);
    __builtin_prefetch(&slots[place]);
    __builtin_prefetch(&slots[place].count);
    *end++ = {head, tail, place};
  }
  // Words that are not in their first slot are handled in a separate loop, which keeps this one free of
  // branches.
  HashedWord* missed = batch.data();
  for (const HashedWord* next = batch.data(); next != end; ++next) {
    const HashedWord word = *next;
    Slot& slot = slots[word.place];
    const bool found = ((slot.head ^ word.head) | (slot.tail ^ word.tail)) == 0;
    slot.count += found;
    *missed = word;
    missed += !found;
  }
  for (const HashedWord* word = batch.data(); word != missed; ++word)
    add({word->head, word->tail, 1}, word->place);
}

// A word that becomes more frequent than the one in its first slot swaps with it, so frequent words need one
// probe.
void WordCounter::add(const Slot& word, std::size_t place) {
  Slot* const slots = slots_.as<Slot>();
  Slot& first = slots[place];
  for (;; place = (place + 1) & (slot_count_ - 1)) {
    Slot& slot = slots[place];
    if (slot.head == 0) {
      slot = word;
      ++used_;
      return;
    }
    if (slot.head == word.head && slot.tail == word.tail) {
      slot.count += word.count;
      if (slot.count > first.count) std::swap(slot, first);
      return;
    }
  }
}

void WordCounter::make_room() {
  if (slot_count_ == max_slots_) return flush();
  const std::size_t old_count = std::exchange(slot_count_, 2 * slot_count_);
  PageBuffer old(slot_count_ * sizeof(Slot));
  old.swap(slots_);
  used_ = 0;
  for (const Slot* slot = old.as<Slot>(); slot != old.as<Slot>() + old_count; ++slot) {
    if (slot->head != 0) add(*slot, place_of(slot->head, slot->tail, slot_count_));
  }
}

// A table that grew for one large file is shrunk, or every small file after it would pay for walking it.
void WordCounter::flush() {
  const bool oversized = slot_count_ > kFirstSlots && used_ < slot_count_ / 64;
  for (Slot* slot = slots_.as<Slot>(); used_ > 0; ++slot) {
    if (slot->head == 0) continue;
    const char* word = reinterpret_cast<const char*>(slot);
    emit_({word, ::strnlen(word, kInlineBytes)}, slot->count);
    *slot = {};
    --used_;
  }
  if (!oversized) return;
  slot_count_ = kFirstSlots;
  PageBuffer(slot_count_ * sizeof(Slot)).swap(slots_);
}

}  // namespace millrace::mapreduce
