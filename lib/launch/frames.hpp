#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "launch/message.hpp"

// Messages on a byte stream, without the I/O. Each side sends its greeting, and then frames: four bytes of
// body size (little-endian), one of type, the body, and a newline, without which srun would hold the
// frame back as an unfinished line.
namespace millrace::launch {

struct Protocol {
  std::string_view name;
  unsigned version;
};

inline constexpr std::size_t kLargestBody = 256 << 20;

std::string greeting(Protocol protocol);
std::string frame(const Message& message);

class FrameReader {
 public:
  explicit FrameReader(Protocol protocol) : protocol_(protocol) {}

  void feed(std::string_view bytes);

  // Nothing until a whole frame has arrived. Throws if the peer speaks another protocol or version. Text
  // before the greeting is skipped, since login scripts and launchers print some.
  std::optional<Message> next();

  bool greeted() const { return greeted_; }

 private:
  bool find_greeting();

  Protocol protocol_;
  bool greeted_ = false;
  std::string buffer_;
  std::size_t consumed_ = 0;
};

}  // namespace millrace::launch
