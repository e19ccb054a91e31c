#include "govern/run/replayable_stdin.hpp"

#include <fcntl.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <utility>

#include "sys/error.hpp"
#include "sys/process/process.hpp"
#include "sys/text/digest.hpp"
#include "sys/time/clock.hpp"

namespace millrace::govern {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kBlock = 1 << 16;
constexpr std::size_t kPage = 4096;
constexpr std::string_view kInputName = "standard input";

bool is_transient(int error) { return error == EAGAIN || error == EINTR; }

// Whether the writer has closed its end, or does so within `max_wait`.
bool await_hangup(int fd, std::chrono::milliseconds max_wait) {
  pollfd watched{fd, POLLRDHUP, 0};
  return ::poll(&watched, 1, static_cast<int>(max_wait.count())) > 0;
}

void add_block(std::string& sum, std::string_view block) { sum = sys::digest(sum + sys::digest(block)); }

}  // namespace

std::size_t unread_bytes(int pipe) {
  int count = 0;
  if (::ioctl(pipe, FIONREAD, &count) != 0) sys::fail_errno("examine a pipe");
  return static_cast<std::size_t>(count);
}

ReplayableStdin::ReplayableStdin(Use use) : use_(use) {
  if (use == Use::once) return;
  if (::fstat(fd_, &status_) != 0) sys::fail_errno("examine {}", kInputName);
  const mode_t mode = status_.st_mode;
  const bool is_unreadable = (::fcntl(fd_, F_GETFL) & O_ACCMODE) == O_WRONLY;  // As nohup leaves it.
  if (is_unreadable || (use == Use::cached && ::isatty(fd_) != 0)) {
    fd_ = sys::kNullDevice;
    ended_ = true;
  } else if (S_ISREG(mode)) {
    type_ = FileType::file;
    start_ = static_cast<std::uint64_t>(::lseek(fd_, 0, SEEK_CUR));
  } else if (S_ISFIFO(mode) || S_ISSOCK(mode)) {
    type_ = S_ISFIFO(mode) ? FileType::pipe : FileType::socket;
  } else if (use == Use::cached || !S_ISCHR(mode)) {
    type_ = FileType::device;
    // Commands get /dev/null itself, since some take a pipe as a sign that they should read it.
    if (sys::await_readable(fd_, 0s) && spool(kPage) == 0) type_ = FileType::inherited;
  }
}

int ReplayableStdin::rewind() {
  consumption_ = {.is_whole = type_ == FileType::inherited};
  if (is_file()) {
    skip(0);
    if (use_ == Use::cached) watch_file();
  }
  if (is_file() || type_ == FileType::inherited) return fd_;
  feed_ = sys::make_pipe();
  fed_ = 0;
  const int write_fd = feed_.write_end.get();
  if (::fcntl(write_fd, F_SETFL, O_NONBLOCK) != 0 || ::fcntl(write_fd, F_SETPIPE_SZ, 1) < 0)
    sys::fail_errno("set up a pipe");
  return feed_.read_end.get();
}

// Uses inotify to see whether the command reads the file, since the offset misses a command that opens
// /dev/stdin or seeks back. A file at offset 0 was opened for this command, which could also mmap it
// unnoticed, so it always counts as read.
void ReplayableStdin::watch_file() {
  if (start_ == 0) return;
  inotify_ = sys::UniqueFd(::inotify_init1(IN_CLOEXEC));
  if (::inotify_add_watch(inotify_.get(), "/proc/self/fd/0", IN_ACCESS | IN_OPEN) < 0) inotify_.reset();
}

pollfd ReplayableStdin::poll_request() const {
  if (feed_.write_end && fed_ == spool_.size() && !ended_ && !fed_unconsumed_) return {fd_, POLLIN, 0};
  return {feed_.write_end.get(), POLLOUT, 0};
}

// This runs once for each page of input, so it makes as few system calls as it can.
void ReplayableStdin::pump(short events) {
  if (fed_unconsumed_) {
    const bool has_closed_stdin = (events & POLLERR) != 0;
    consume_what_was_read(has_closed_stdin ? unread_bytes(feed_.write_end.get()) : 0);
    if (has_closed_stdin) return feed_.write_end.reset();
    // Unlike a pipe or socket, a device would block if it had nothing to read.
    if (type_ == FileType::device && fed_ == spool_.size()) return;
  }
  if (fed_ < spool_.size()) {
    feed_from_spool();
  } else if (ended_) {
    end_feed();
  } else {
    feed_next();
  }
}

void ReplayableStdin::stopped() {
  if (fed_unconsumed_) consume_what_was_read(unread_bytes(feed_.write_end.get()));
  feed_ = {};
  if (!is_file()) return;
  const auto offset = static_cast<std::uint64_t>(::lseek(fd_, 0, SEEK_CUR));
  // The difference wraps around if the command seeked backwards, and skip() wraps it back.
  consumption_.length = offset - start_;
  consumption_.is_whole = offset != start_ || !inotify_ || sys::await_readable(inotify_.get(), 0s) ||
                          start_ >= static_cast<std::uint64_t>(status_.st_size);
}

void ReplayableStdin::skip(std::uint64_t length) {
  if (!is_file()) {
    while (spool_.size() < length && spool(std::min<std::uint64_t>(kBlock, length - spool_.size())) > 0) {
    }
  } else if (::lseek(fd_, static_cast<off_t>(start_ + length), SEEK_SET) < 0) {
    sys::fail_errno("seek in {}", kInputName);
  }
}

const std::string& ReplayableStdin::file_digest() {
  if (!file_digest_.empty()) return file_digest_;
  std::string sum = sys::digest(std::to_string(start_));
  char block[kBlock];
  for (std::uint64_t at = 0; const std::size_t got = sys::read_at(fd_, block, at, kInputName); at += got)
    add_block(sum, {block, got});
  return file_digest_ = sum;
}

bool ReplayableStdin::file_has_changed() const {
  struct stat now{};
  if (::fstat(fd_, &now) != 0) sys::fail_errno("examine {}", kInputName);
  return now.st_size != status_.st_size || now.st_mtim.tv_sec != status_.st_mtim.tv_sec ||
         now.st_mtim.tv_nsec != status_.st_mtim.tv_nsec;
}

void ReplayableStdin::look_ahead(std::uint64_t length, sys::Duration max_wait,
                                 const std::function<bool()>& cancelled) {
  const std::uint64_t may_consume = type_ == FileType::device ? length
                                    : length > kLookahead + 1 ? length - 1
                                                              : 0;
  sys::Time last_arrival = sys::now();
  while (bytes_seen() < length && !end_seen() && !(cancelled && cancelled())) {
    const std::uint64_t before = bytes_seen();
    if (spool_.size() < may_consume) {
      if (sys::await_readable(fd_, 5ms)) spool(std::min<std::uint64_t>(kBlock, may_consume - spool_.size()));
    } else {
      // Check for a hang-up before peeking, since more bytes may arrive between the two.
      const bool is_closed = await_hangup(fd_, peeked_.empty() ? 0ms : 5ms);
      const auto next = peek(kLookahead + 1);
      peeked_ = next.value_or("");
      ends_after_peeked_ = next && (next->empty() || (is_closed && next->size() == unread_bytes(fd_)));
      if (!next) sys::await_readable(fd_, 5ms);
    }
    if (bytes_seen() > before) {
      last_arrival = sys::now();
    } else if (sys::now() - last_arrival >= max_wait) {
      return;
    }
  }
}

// Hashes fixed-size blocks, so the digest does not depend on how much of the input is spooled.
std::string ReplayableStdin::digest_of_first(std::uint64_t length) const {
  std::string sum;
  std::string block;
  for (std::uint64_t at = 0; at < length; at += kBlock) {
    block.resize(std::min<std::uint64_t>(kBlock, length - at));
    const std::size_t got = spool_.read_at(at, block);
    if (got < block.size()) peeked_.copy(block.data() + got, block.size() - got, at + got - spool_.size());
    add_block(sum, block);
  }
  return sum;
}

// The next bytes of a pipe or socket, without consuming them. Empty at the end, and nothing if none have
// arrived yet.
std::optional<std::string> ReplayableStdin::peek(std::size_t most) {
  std::string bytes(most, '\0');
  ssize_t got = 0;
  if (type_ == FileType::socket) {
    got = ::recv(fd_, bytes.data(), most, MSG_PEEK | MSG_DONTWAIT);
  } else {
    const sys::Pipe copy = sys::make_pipe();
    got = ::tee(fd_, copy.write_end.get(), most, SPLICE_F_NONBLOCK);
    if (got > 0) got = ::read(copy.read_end.get(), bytes.data(), most);
  }
  if (got < 0 && is_transient(errno)) return std::nullopt;
  if (got < 0) sys::fail_errno("read {}", kInputName);
  bytes.resize(static_cast<std::size_t>(got));
  return bytes;
}

void ReplayableStdin::feed_next() {
  if (type_ == FileType::device) {
    spool(kBlock);
  } else if (type_ == FileType::socket) {
    const auto next = peek(kPage);
    if (next && next->empty()) return end_feed();
    if (const std::size_t copied = next ? feed(*next) : 0) fed_unconsumed_ = copied;
  } else if (const ssize_t copied = ::tee(fd_, feed_.write_end.get(), kBlock, SPLICE_F_NONBLOCK);
             copied > 0) {
    fed_unconsumed_ = static_cast<std::size_t>(copied);
  } else if (copied == 0) {
    end_feed();
  } else if (errno == EPIPE) {
    feed_.write_end.reset();
  } else if (!is_transient(errno)) {
    sys::fail_errno("read {}", kInputName);
  }
}

// Takes from stdin as much as the command has read.
void ReplayableStdin::consume_what_was_read(std::size_t unread) {
  const std::size_t copied = *std::exchange(fed_unconsumed_, std::nullopt);
  consumption_.length = fed_ + copied - unread;
  if (copied > unread) fed_ += spool(copied - unread);
}

void ReplayableStdin::feed_from_spool() {
  char page[kPage];
  const std::size_t written = feed({page, spool_.read_at(fed_, page)});
  fed_ += written;
  if (written > 0) fed_unconsumed_ = 0;
}

// Returns the number of bytes written.
std::size_t ReplayableStdin::feed(std::string_view bytes) {
  const ssize_t written = ::write(feed_.write_end.get(), bytes.data(), bytes.size());
  if (written >= 0) return static_cast<std::size_t>(written);
  if (errno == EPIPE) {
    feed_.write_end.reset();
  } else if (!is_transient(errno)) {
    sys::fail_errno("write to the command");
  }
  return 0;
}

// We cannot tell whether the command reads the end of the input, so we assume that it does.
void ReplayableStdin::end_feed() {
  consumption_.is_whole = true;
  feed_.write_end.reset();
}

// Returns the number of bytes moved from stdin to the spool, which is 0 at the end of the input.
std::size_t ReplayableStdin::spool(std::size_t most) {
  char block[kBlock];
  const std::size_t got = ended_ ? 0 : sys::read_some(fd_, {block, most}, kInputName);
  ended_ = got == 0;
  if (ended_) return 0;
  spool_.append({block, got});
  peeked_.erase(0, got);
  return got;
}

}  // namespace millrace::govern
