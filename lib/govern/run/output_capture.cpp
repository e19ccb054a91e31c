#include "govern/run/output_capture.hpp"

#include <unistd.h>

#include "govern/run/replayable_stdin.hpp"
#include "sys/time/clock.hpp"

namespace millrace::govern {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kReadSize = 1 << 16;

}  // namespace

OutputCapture::OutputCapture() : pipe_(sys::make_pipe()) {}

void OutputCapture::pump() {
  char block[kReadSize];
  const std::size_t got = sys::read_some(pipe_.read_end.get(), block, "the command's output");
  if (got == 0) return pipe_.read_end.reset();
  output_.append({block, got});
}

bool OutputCapture::finish(sys::Duration max_wait) {
  // What is already in the pipe is always read, even with no time to wait.
  const std::uint64_t written = size() + (pipe_.read_end ? unread_bytes(pipe_.read_end.get()) : 0);
  while (pipe_.read_end && size() < written) pump();

  const sys::Time deadline = sys::now() + max_wait;
  for (sys::Duration left = max_wait;
       pipe_.read_end && left >= 0s && sys::await_readable(pipe_.read_end.get(), left);
       left = deadline - sys::now()) {
    pump();
  }
  return !std::exchange(pipe_.read_end, {});
}

void OutputCapture::print() const {
  output_.read([](std::string_view block) { sys::write_all(STDOUT_FILENO, block, "standard output"); });
}

}  // namespace millrace::govern
