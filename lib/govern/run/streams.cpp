#include "govern/run/streams.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "govern/format.hpp"
#include "sys/clock.hpp"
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

std::size_t unread_bytes(int pipe) {
  int count = 0;
  if (::ioctl(pipe, FIONREAD, &count) != 0) sys::fail_errno("examine a pipe");
  return static_cast<std::size_t>(count);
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
    is_pipe_ = S_ISFIFO(status.st_mode);
  }
}

std::string Input::digest() {
  if (::isatty(fd_) != 0) fd_ = sys::kNullDevice;
  if (fd_ != sys::kNullDevice && way_ != Way::by_seeking) {
    while (spool(kBlock) > 0) {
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
  // A pipe of one page is writable only when it is empty.
  if (lends() && ::fcntl(feed_.write_end.get(), F_SETPIPE_SZ, 1) < 0) sys::fail_errno("set up a pipe");
  return feed_.read_end.get();
}

pollfd Input::wanted() const {
  if (feed_.write_end && fed_ == spooled_ && !ended_ && !lent_) return {fd_, POLLIN, 0};
  return {feed_.write_end.get(), POLLOUT, 0};
}

void Input::pump() {
  if (lent_) {
    if (!collect_loan()) return feed_.write_end.reset();
    if (!lends()) sys::enlarge_pipe(feed_.write_end.get());
  } else if (fed_ == spooled_ && !ended_ && lends()) {
    lend();
  } else if (fed_ < spooled_ || spool(kBlock) > 0) {
    feed_from_spool();
  } else {
    feed_.write_end.reset();
  }
}

void Input::stopped() {
  if (lent_) collect_loan();
  feed_ = {};
}

// Lending goes a page at a time. A command that has read a whole block is taken to want all, and is fed
// ahead.
bool Input::lends() const { return is_pipe_ && spooled_ < kBlock; }

// Shows the command the start of stdin, and leaves it there.
void Input::lend() {
  const ssize_t copied = ::tee(fd_, feed_.write_end.get(), kBlock, SPLICE_F_NONBLOCK);
  if (copied > 0) {
    lent_ = static_cast<std::size_t>(copied);
  } else if (copied == 0 || errno == EPIPE) {
    feed_.write_end.reset();
  } else if (errno != EAGAIN && errno != EINTR) {
    sys::fail_errno("read {}", kInputName);
  }
}

// Takes from stdin as much as the command has read. False if it has left something.
bool Input::collect_loan() {
  const std::size_t lent = *std::exchange(lent_, std::nullopt);
  const std::size_t unread = unread_bytes(feed_.write_end.get());
  if (lent > unread) fed_ += spool(lent - unread);
  return unread == 0;
}

void Input::feed_from_spool() {
  char block[kBlock];
  const ssize_t written =
      ::write(feed_.write_end.get(), block, sys::read_at(spool_.get(), block, fed_, kSpoolName));
  if (written >= 0) {
    fed_ += static_cast<std::uint64_t>(written);
    if (lends()) lent_ = 0;
  } else if (errno == EPIPE) {
    feed_.write_end.reset();
  } else if (errno != EAGAIN && errno != EINTR) {
    sys::fail_errno("write to the command");
  }
}

// Returns how much it has moved from stdin to the spool: 0 at the end.
std::size_t Input::spool(std::size_t most) {
  char block[kBlock];
  const std::size_t got = ended_ ? 0 : sys::read_some(fd_, {block, most}, kInputName);
  ended_ = got == 0;
  if (ended_) return 0;
  if (!spool_) spool_ = sys::anonymous_file();
  sys::write_all(spool_.get(), {block, got}, kSpoolName);
  spooled_ += got;
  return got;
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
  const std::uint64_t owed = size_ + (pipe_.read_end ? unread_bytes(pipe_.read_end.get()) : 0);
  while (pipe_.read_end && size_ < owed) pump();

  const sys::Time deadline = sys::now() + patience;
  for (sys::Duration left = patience;
       pipe_.read_end && left >= 0s && sys::await_readable(pipe_.read_end.get(), left);
       left = deadline - sys::now()) {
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
