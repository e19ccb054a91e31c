#include "govern/run/output_capture.hpp"

#include <unistd.h>

#include "govern/run/replayable_stdin.hpp"
#include "sys/io/files.hpp"
#include "sys/time/clock.hpp"

namespace millrace::govern {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kBlock = 1 << 16;
constexpr std::string_view kCaptureName = "the temporary copy of the command's output";

template <typename Take>
void for_each_block(int fd, std::uint64_t offset, std::string_view name, const Take& take) {
  char block[kBlock];
  while (const std::size_t got = sys::read_at(fd, block, offset, name)) {
    take(std::string_view(block, got));
    offset += got;
  }
}

}  // namespace

OutputCapture::OutputCapture() : pipe_(sys::make_pipe()) {}

void OutputCapture::pump() {
  char block[kBlock];
  const std::size_t got = sys::read_some(pipe_.read_end.get(), block, "the command's output");
  if (got == 0) return pipe_.read_end.reset();
  if (!file_) file_ = sys::anonymous_file();
  sys::write_all(file_.get(), {block, got}, kCaptureName);
  size_ += got;
}

bool OutputCapture::finish(sys::Duration max_wait) {
  // What is already in the pipe is always read, even with no time to wait.
  const std::uint64_t written = size_ + (pipe_.read_end ? unread_bytes(pipe_.read_end.get()) : 0);
  while (pipe_.read_end && size_ < written) pump();

  const sys::Time deadline = sys::now() + max_wait;
  for (sys::Duration left = max_wait;
       pipe_.read_end && left >= 0s && sys::await_readable(pipe_.read_end.get(), left);
       left = deadline - sys::now()) {
    pump();
  }
  return !std::exchange(pipe_.read_end, {});
}

std::string OutputCapture::bytes() const {
  std::string all;
  if (file_) for_each_block(file_.get(), 0, kCaptureName, [&](std::string_view block) { all += block; });
  return all;
}

void OutputCapture::print() const {
  if (!file_) return;
  for_each_block(file_.get(), 0, kCaptureName,
                 [](std::string_view block) { sys::write_all(STDOUT_FILENO, block, "standard output"); });
}

}  // namespace millrace::govern
