#include "launch/frames.hpp"

#include "sys/error.hpp"
#include "sys/text/units.hpp"

namespace millrace::launch {
namespace {

constexpr std::string_view kGreetingStart = "\x01millrace ";
constexpr std::size_t kLongestPreamble = 1 << 20;
constexpr std::size_t kSizeBytes = 4;
constexpr std::size_t kHeaderSize = kSizeBytes + 1;

void check_body_size(std::size_t body_size) {
  if (body_size > kLargestBody) {
    sys::fail("a message of {} is past the limit of {}", sys::format_size(body_size),
              sys::format_size(kLargestBody));
  }
}

}  // namespace

std::string greeting(Protocol protocol) {
  return fmt::format("{}{} {}\n", kGreetingStart, protocol.name, protocol.version);
}

std::string frame(const Message& message) {
  check_body_size(message.body.size());
  std::string bytes;
  bytes.reserve(kHeaderSize + message.body.size() + 1);
  for (std::size_t i = 0; i < kSizeBytes; ++i) bytes += static_cast<char>(message.body.size() >> (8 * i));
  bytes += static_cast<char>(message.type);
  bytes += message.body;
  bytes += '\n';
  return bytes;
}

void FrameReader::feed(std::string_view bytes) {
  buffer_.erase(0, std::exchange(consumed_, 0));
  buffer_ += bytes;
}

bool FrameReader::find_greeting() {
  const std::size_t start = buffer_.find(kGreetingStart);
  const std::size_t end = buffer_.find('\n', start);
  if (end == std::string::npos) {
    if (buffer_.size() > kLongestPreamble) sys::fail("the peer is not a Millrace program");
    return false;
  }
  consumed_ = end + 1;
  const std::string_view line = std::string_view(buffer_).substr(start, consumed_ - start);
  if (line.ends_with("\r\n")) sys::fail("the peer is behind a terminal, which garbles data: use ssh -T");
  if (line != greeting(protocol_)) {
    sys::fail("the peer speaks protocol '{}' and we speak '{} {}': run the same release on both sides",
              line.substr(kGreetingStart.size(), line.size() - kGreetingStart.size() - 1).substr(0, 40),
              protocol_.name, protocol_.version);
  }
  return greeted_ = true;
}

std::optional<Message> FrameReader::next() {
  if (!greeted_ && !find_greeting()) return std::nullopt;
  const std::string_view rest = std::string_view(buffer_).substr(consumed_);
  if (rest.size() < kHeaderSize) return std::nullopt;
  std::size_t size = 0;
  for (std::size_t i = 0; i < kSizeBytes; ++i)
    size |= std::size_t{static_cast<unsigned char>(rest[i])} << (8 * i);
  check_body_size(size);
  if (rest.size() <= kHeaderSize + size) return std::nullopt;
  if (rest[kHeaderSize + size] != '\n')
    sys::fail("malformed message: the launcher has altered the peer's output");
  consumed_ += kHeaderSize + size + 1;
  return Message{static_cast<std::uint8_t>(rest[kSizeBytes]), std::string(rest.substr(kHeaderSize, size))};
}

}  // namespace millrace::launch
