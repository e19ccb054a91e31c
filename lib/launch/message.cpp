#include "launch/message.hpp"

#include "sys/error.hpp"

namespace millrace::launch {

void Encoder::put_number(std::uint64_t number) {
  for (; number >= 0x80; number >>= 7) bytes_ += static_cast<char>(number | 0x80);
  bytes_ += static_cast<char>(number);
}

void Encoder::put(const std::string& text) {
  put_number(text.size());
  bytes_ += text;
}

std::uint64_t Decoder::get_number() {
  std::uint64_t number = 0;
  for (int shift = 0; shift < 64 && !rest_.empty(); shift += 7) {
    const auto byte = static_cast<unsigned char>(rest_.front());
    rest_.remove_prefix(1);
    number |= std::uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return number;
  }
  sys::fail("malformed message: a number is cut off");
}

// Every item takes at least a byte, so a false size cannot make us allocate without bound.
std::size_t Decoder::get_size() {
  const std::uint64_t size = get_number();
  if (size > rest_.size()) sys::fail("malformed message: a size points past its end");
  return size;
}

void Decoder::get(std::string& text) {
  const std::size_t size = get_size();
  text = rest_.substr(0, size);
  rest_.remove_prefix(size);
}

void Decoder::require_end() const {
  if (!rest_.empty()) sys::fail("malformed message: {} bytes are left over", rest_.size());
}

}  // namespace millrace::launch
