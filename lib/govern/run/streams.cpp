#include "govern/run/streams.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "govern/format.hpp"
#include "sys/files.hpp"
#include "sys/process.hpp"

namespace millrace::govern {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kBlock = 1 << 16;
constexpr std::string_view kInputName = "standard input";
constexpr std::string_view kSpoolName = "the temporary copy of standard input";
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

Input::Input(bool replayed) {
  if (!replayed) return;
  struct stat status{};
  if (::fstat(fd_, &status) != 0) sys::fail_errno("examine {}", kInputName);
  if ((::fcntl(fd_, F_GETFL) & O_ACCMODE) == O_WRONLY) {
    fd_ = sys::kNullDevice;  // As nohup leaves it.
  } else if (S_ISREG(status.st_mode)) {
    way_ = Way::by_seeking;
    start_ = static_cast<std::uint64_t>(::lseek(fd_, 0, SEEK_CUR));
  } else if (!S_ISCHR(status.st_mode)) {
    way_ = Way::by_spool;
  }
}

std::string Input::digest() {
  if (::isatty(fd_) != 0) fd_ = sys::kNullDevice;
  if (fd_ != sys::kNullDevice && way_ != Way::by_seeking) {
    while (spool_more()) {
    }
    fd_ = spool_ ? spool_.get() : sys::kNullDevice;
    way_ = spool_ ? Way::by_seeking : Way::as_it_is;
  }
  std::string sum;
  if (way_ != Way::by_seeking) return sum;
  for_each_block(fd_, start_, kInputName,
                 [&](std::string_view block) { sum = govern::digest(sum + govern::digest(block)); });
  return sum;
}

int Input::rewind() {
  if (way_ == Way::by_seeking && ::lseek(fd_, static_cast<off_t>(start_), SEEK_SET) < 0) {
    sys::fail_errno("rewind {}", kInputName);
  }
  if (way_ != Way::by_spool) return fd_;
  feed_ = sys::make_pipe();
  fed_ = 0;
  if (::fcntl(feed_.write_end.get(), F_SETFL, O_NONBLOCK) != 0) sys::fail_errno("set up a pipe");
  return feed_.read_end.get();
}

pollfd Input::wanted() const {
  if (feed_.write_end && fed_ == spooled_ && !ended_) return {fd_, POLLIN, 0};
  return {feed_.write_end.get(), POLLOUT, 0};
}

void Input::pump() {
  if (fed_ == spooled_ && !spool_more()) return feed_.write_end.reset();
  char block[kBlock];
  const ssize_t written =
      ::write(feed_.write_end.get(), block, sys::read_at(spool_.get(), block, fed_, kSpoolName));
  if (written >= 0) {
    fed_ += static_cast<std::uint64_t>(written);
  } else if (errno == EPIPE) {
    feed_.write_end.reset();
  } else if (errno != EAGAIN && errno != EINTR) {
    sys::fail_errno("write to the command");
  }
}

bool Input::spool_more() {
  char block[kBlock];
  const std::size_t got = ended_ ? 0 : sys::read_some(fd_, block, kInputName);
  ended_ = got == 0;
  if (ended_) return false;
  if (!spool_) spool_ = sys::anonymous_file();
  sys::write_all(spool_.get(), {block, got}, kSpoolName);
  spooled_ += got;
  return true;
}

Capture::Capture() : pipe_(sys::make_pipe()) {}

void Capture::pump() {
  char block[kBlock];
  const std::size_t got = sys::read_some(pipe_.read_end.get(), block, "the command's output");
  if (got == 0) return pipe_.read_end.reset();
  if (!file_) file_ = sys::anonymous_file();
  sys::write_all(file_.get(), {block, got}, kCaptureName);
  size_ += got;
}

bool Capture::finish(sys::Duration patience) {
  // What the command itself wrote is taken however late we are.
  int waiting = 0;
  if (pipe_.read_end && ::ioctl(pipe_.read_end.get(), FIONREAD, &waiting) != 0)
    sys::fail_errno("examine a pipe");
  for (const std::uint64_t owed = size_ + static_cast<std::uint64_t>(waiting);
       pipe_.read_end && size_ < owed;)
    pump();

  const sys::Time deadline = std::chrono::steady_clock::now() + patience;
  for (sys::Duration left = patience;
       pipe_.read_end && left >= 0s && sys::await_readable(pipe_.read_end.get(), left);
       left = deadline - std::chrono::steady_clock::now()) {
    pump();
  }
  return !std::exchange(pipe_.read_end, {});
}

std::string Capture::bytes() const {
  std::string all;
  if (file_) for_each_block(file_.get(), 0, kCaptureName, [&](std::string_view block) { all += block; });
  return all;
}

void Capture::print() const {
  if (!file_) return;
  for_each_block(file_.get(), 0, kCaptureName,
                 [](std::string_view block) { sys::write_all(STDOUT_FILENO, block, "standard output"); });
}

}  // namespace millrace::govern
