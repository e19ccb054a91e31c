#include "mapreduce/text/scan.hpp"

#include <algorithm>
#include <bit>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace millrace::mapreduce {
namespace {

// The bits of the 64 bytes at `at` that lie within `size`.
std::uint64_t within(std::size_t at, std::size_t size) {
  return size - at >= 64 ? ~std::uint64_t{0} : (std::uint64_t{1} << (size - at)) - 1;
}

// Examines one word past the text, so that a run which ends with the text gets its end offset.
template <typename Append>
[[gnu::always_inline]] inline std::size_t find_edges_with(const ByteMask& marks, std::size_t size,
                                                          Offsets& found, Append append) {
  std::uint32_t* next = found.data();
  std::uint64_t carried = 0;
  for (std::uint32_t at = 0; at <= size; at += 64) {
    const std::uint64_t bits = marks[at / 64] & within(at, size);
    next = append(next, at, bits ^ (bits << 1 | carried));
    carried = bits >> 63;
  }
  return static_cast<std::size_t>(next - found.data());
}

namespace portable {

std::uint32_t* append_offsets(std::uint32_t* next, std::uint32_t base, std::uint64_t bits) {
  for (; bits != 0; bits &= bits - 1) *next++ = base + static_cast<std::uint32_t>(std::countr_zero(bits));
  return next;
}

std::size_t find_bytes(std::string_view piece, char a, char b, char c, Offsets& found) {
  std::size_t count = 0;
  for (std::uint32_t at = 0; at < piece.size(); ++at) {
    found[count] = at;
    const char byte = piece[at];
    count += (byte == a) | (byte == b) | (byte == c);
  }
  return count;
}

std::size_t find_first(std::string_view text, char a, char b, char c) {
  // memchr() is vectorised on most processors. Searching short ranges avoids scanning far ahead for a rare
  // byte each time that a frequent one is found.
  constexpr std::size_t kStretch = 512;
  for (std::size_t start = 0; start < text.size(); start += kStretch) {
    const std::string_view part = text.substr(start, kStretch);
    const std::size_t at = std::min({part.find(a), part.find(b), part.find(c)});
    if (at != std::string_view::npos) return start + at;
  }
  return text.size();
}

bool mark_letters(std::string_view piece, ByteMask& letters, ByteMask& wide) {
  letters = wide = {};
  for (std::size_t at = 0; at < piece.size(); ++at) {
    const auto byte = static_cast<unsigned char>(piece[at]);
    letters[at / 64] |= std::uint64_t{(byte | 0x20U) - 'a' < 26} << (at % 64);
    wide[at / 64] |= std::uint64_t{byte >= 0x80} << (at % 64);
  }
  return wide != ByteMask{};
}

std::size_t find_edges(const ByteMask& marks, std::size_t size, Offsets& found) {
  return find_edges_with(marks, size, found, append_offsets);
}

std::size_t count_newlines(std::string_view text) {
  return static_cast<std::size_t>(std::count(text.begin(), text.end(), '\n'));
}

constexpr ByteScanner kScanner{find_bytes, find_first, mark_letters, find_edges, count_newlines};

}  // namespace portable

#if defined(__x86_64__)
#define MILLRACE_AVX2 [[gnu::target("avx2,bmi,bmi2,popcnt")]]
namespace avx2 {

// For each byte value, the positions of its set bits.
constexpr auto kPlaces = [] {
  std::array<std::array<std::uint8_t, 8>, 256> places{};
  for (unsigned byte = 0; byte < 256; ++byte) {
    std::size_t count = 0;
    for (std::uint8_t bit = 0; bit < 8; ++bit) {
      if ((byte >> bit & 1) != 0) places[byte][count++] = bit;
    }
  }
  return places;
}();

MILLRACE_AVX2 __m256i load_vector(const char* from) {
  return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from));
}

MILLRACE_AVX2 std::uint64_t top_bits(__m256i low, __m256i high) {
  return static_cast<std::uint32_t>(_mm256_movemask_epi8(low)) |
         std::uint64_t{static_cast<std::uint32_t>(_mm256_movemask_epi8(high))} << 32;
}

MILLRACE_AVX2 __m256i equal_to_any(__m256i bytes, __m256i a, __m256i b, __m256i c) {
  return _mm256_cmpeq_epi8(bytes, a) | _mm256_cmpeq_epi8(bytes, b) | _mm256_cmpeq_epi8(bytes, c);
}

// Moves 'a' to the lowest signed value, so that one comparison tests the range.
MILLRACE_AVX2 __m256i ascii_letters_in(__m256i bytes) {
  const __m256i moved = _mm256_add_epi8(bytes | _mm256_set1_epi8(0x20), _mm256_set1_epi8(128 - 'a'));
  return _mm256_cmpgt_epi8(_mm256_set1_epi8(-128 + 26), moved);
}

// Appends the positions of the set bits, when there are few. It always writes eight at a time, to keep the
// branch predictable.
MILLRACE_AVX2 std::uint32_t* append_sparse(std::uint32_t* next, std::uint32_t base, std::uint64_t bits) {
  std::uint32_t* const end = next + _mm_popcnt_u64(bits);
  do {
#pragma GCC unroll 8
    for (int i = 0; i < 8; ++i, bits = _blsr_u64(bits))
      *next++ = base + static_cast<std::uint32_t>(_tzcnt_u64(bits));
  } while (bits != 0);
  return end;
}

// The same when many bits are set.
MILLRACE_AVX2 inline std::uint32_t* append_dense(std::uint32_t* next, std::uint32_t base,
                                                 std::uint64_t bits) {
  __m256i bases = _mm256_set1_epi32(static_cast<int>(base));
#pragma GCC unroll 8
  for (int i = 0; i < 8; ++i, bits >>= 8) {
    const __m128i places = _mm_loadl_epi64(reinterpret_cast<const __m128i*>(kPlaces[bits & 0xff].data()));
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(next),
                        _mm256_add_epi32(_mm256_cvtepu8_epi32(places), bases));
    next += _mm_popcnt_u64(bits & 0xff);
    bases = _mm256_add_epi32(bases, _mm256_set1_epi32(8));
  }
  return next;
}

MILLRACE_AVX2 std::size_t find_bytes(std::string_view piece, char a, char b, char c, Offsets& found) {
  const __m256i as = _mm256_set1_epi8(a);
  const __m256i bs = _mm256_set1_epi8(b);
  const __m256i cs = _mm256_set1_epi8(c);
  std::uint32_t* next = found.data();
  for (std::uint32_t at = 0; at < piece.size(); at += 64) {
    const std::uint64_t bits = top_bits(equal_to_any(load_vector(piece.data() + at), as, bs, cs),
                                        equal_to_any(load_vector(piece.data() + at + 32), as, bs, cs));
    next = append_sparse(next, at, bits & within(at, piece.size()));
  }
  return static_cast<std::size_t>(next - found.data());
}

MILLRACE_AVX2 std::size_t find_first(std::string_view text, char a, char b, char c) {
  const __m256i as = _mm256_set1_epi8(a);
  const __m256i bs = _mm256_set1_epi8(b);
  const __m256i cs = _mm256_set1_epi8(c);
  for (std::size_t at = 0; at < text.size(); at += 64) {
    const __m256i low = equal_to_any(load_vector(text.data() + at), as, bs, cs);
    const __m256i high = equal_to_any(load_vector(text.data() + at + 32), as, bs, cs);
    if (_mm256_movemask_epi8(low | high) != 0)
      return std::min<std::size_t>(at + _tzcnt_u64(top_bits(low, high)), text.size());
  }
  return text.size();
}

MILLRACE_AVX2 bool mark_letters(std::string_view piece, ByteMask& letters, ByteMask& wide) {
  std::uint64_t any_wide = 0;
  for (std::size_t at = 0; at < piece.size(); at += 64) {
    const __m256i low = load_vector(piece.data() + at);
    const __m256i high = load_vector(piece.data() + at + 32);
    letters[at / 64] = top_bits(ascii_letters_in(low), ascii_letters_in(high)) & within(at, piece.size());
    any_wide |= wide[at / 64] = top_bits(low, high) & within(at, piece.size());
  }
  return any_wide != 0;
}

MILLRACE_AVX2 std::size_t find_edges(const ByteMask& marks, std::size_t size, Offsets& found) {
  return find_edges_with(marks, size, found, append_dense);
}

MILLRACE_AVX2 std::size_t count_newlines(std::string_view text) {
  const __m256i newlines = _mm256_set1_epi8('\n');
  std::size_t count = 0;
  for (std::size_t at = 0; at < text.size(); at += 64) {
    const std::uint64_t bits = top_bits(_mm256_cmpeq_epi8(load_vector(text.data() + at), newlines),
                                        _mm256_cmpeq_epi8(load_vector(text.data() + at + 32), newlines));
    count += static_cast<std::size_t>(_mm_popcnt_u64(bits & within(at, text.size())));
  }
  return count;
}

constexpr ByteScanner kScanner{find_bytes, find_first, mark_letters, find_edges, count_newlines};

}  // namespace avx2
#endif

}  // namespace

const ByteScanner& portable_scanner() { return portable::kScanner; }

const ByteScanner& scanner() {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2")) return avx2::kScanner;
#endif
  return portable::kScanner;
}

}  // namespace millrace::mapreduce
