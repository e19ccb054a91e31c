#include "sys/text/digest.hpp"

// Compiled in, because loading one more library would cost each short-lived process more than its hashing.
#define XXH_INLINE_ALL
#include <fmt/core.h>
#include <xxhash.h>

namespace millrace::sys {

std::uint64_t checksum_of(std::string_view bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

std::string digest(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

}  // namespace millrace::sys
