#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

namespace millrace::source {

// The length of a masked value: SHA-256 in hexadecimal.
inline constexpr unsigned kMaskSize = 64;

// Reads the key from the file at `path` or, if `path` is empty, from $MILLRACE_MASK_KEY. Throws if the key is
// missing or too short.
std::string load_mask_key(const std::string& path);

// Computes the masks that replace the values of a --mask-column: their HMAC-SHA-256 under the user's key.
class Masker {
 public:
  explicit Masker(const std::string& key);
  ~Masker();

  void append_mask(std::string& out, std::string_view text);

  // A short text that tells this key from another without revealing it.
  std::string key_id();

 private:
  struct Hmac;
  std::unique_ptr<Hmac> hmac_;
};

}  // namespace millrace::source
