#include "govern/run/replayable_stdin.hpp"

#include <fcntl.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <utility>

#include "govern/store/format.hpp"
#include "sys/clock.hpp"
#include "sys/files.hpp"
#include "sys/process.hpp"

namespace millrace::govern {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kBlock = 1 << 16;
constexpr std::size_t kPage = 4096;
constexpr std::string_view kInputName = "standard input";
constexpr std::string_view kSpoolName = "the temporary copy of standard input";

bool is_passing(int error) { return error == EAGAIN || error == EINTR; }

// Whether the writer has closed its end, or does so within `patience`.
bool await_hangup(int fd, std::chrono::milliseconds patience) {
  pollfd watched{fd, POLLRDHUP, 0};
  return ::poll(&watched, 1, static_cast<int>(patience.count())) > 0;
}

void add_block(std::string& sum, std::string_view block) { sum = digest(sum + digest(block)); }

}  // namespace

std::size_t unread_bytes(int pipe) {
  int count = 0;
  if (::ioctl(pipe, FIONREAD, &count) != 0) sys::fail_errno("examine a pipe");
  return static_cast<std::size_t>(count);
}

Input::Input(Use use) : use_(use) {
  if (use == Use::once) return;
  if (::fstat(fd_, &status_) != 0) sys::fail_errno("examine {}", kInputName);
  const mode_t mode = status_.st_mode;
  const bool is_unreadable = (::fcntl(fd_, F_GETFL) & O_ACCMODE) == O_WRONLY;  // As nohup leaves it.
  if (is_unreadable || (use == Use::cached && ::isatty(fd_) != 0)) {
    fd_ = sys::kNullDevice;
    ended_ = true;
  } else if (S_ISREG(mode)) {
    kind_ = Kind::file;
    start_ = static_cast<std::uint64_t>(::lseek(fd_, 0, SEEK_CUR));
  } else if (S_ISFIFO(mode) || S_ISSOCK(mode)) {
    kind_ = S_ISFIFO(mode) ? Kind::pipe : Kind::socket;
  } else if (use == Use::cached || !S_ISCHR(mode)) {
    kind_ = Kind::device;
    // Commands get /dev/null itself, since some take a pipe as a sign that they should read it.
    if (sys::await_readable(fd_, 0s) && spool(kPage) == 0) kind_ = Kind::passed_on;
  }
}

int Input::rewind() {
  reading_ = {.is_whole = kind_ == Kind::passed_on};
  if (is_file()) {
    skip(0);
    if (use_ == Use::cached) watch_file();
  }
  if (is_file() || kind_ == Kind::passed_on) return fd_;
  feed_ = sys::make_pipe();
  fed_ = 0;
  const int sink = feed_.write_end.get();
  if (::fcntl(sink, F_SETFL, O_NONBLOCK) != 0 || ::fcntl(sink, F_SETPIPE_SZ, 1) < 0)
    sys::fail_errno("set up a pipe");
  return feed_.read_end.get();
}

// The offset does not show that a command has opened /dev/stdin, or has read and gone back. A file that is at
// its start was opened for this command, which may also map it unseen, so that one always counts as read.
void Input::watch_file() {
  if (start_ == 0) return;
  accesses_ = sys::UniqueFd(::inotify_init1(IN_CLOEXEC));
  if (::inotify_add_watch(accesses_.get(), "/proc/self/fd/0", IN_ACCESS | IN_OPEN) < 0) accesses_.reset();
}

pollfd Input::wanted() const {
  if (feed_.write_end && fed_ == spooled_ && !ended_ && !lent_) return {fd_, POLLIN, 0};
  return {feed_.write_end.get(), POLLOUT, 0};
}

// A long input takes a round for each page, so a round makes as few system calls as it can.
void Input::pump(short events) {
  if (lent_) {
    const bool has_closed_stdin = (events & POLLERR) != 0;
    collect_loan(has_closed_stdin ? unread_bytes(feed_.write_end.get()) : 0);
    if (has_closed_stdin) return feed_.write_end.reset();
    // Unlike the others, a device would block if it had nothing to read.
    if (kind_ == Kind::device && fed_ == spooled_) return;
  }
  if (fed_ < spooled_) {
    feed_from_spool();
  } else if (ended_) {
    end_feed();
  } else {
    lend();
  }
}

void Input::stopped() {
  if (lent_) collect_loan(unread_bytes(feed_.write_end.get()));
  feed_ = {};
  if (!is_file()) return;
  const auto offset = static_cast<std::uint64_t>(::lseek(fd_, 0, SEEK_CUR));
  // It wraps around if the command went back, and so does skip().
  reading_.length = offset - start_;
  reading_.is_whole = offset != start_ || !accesses_ || sys::await_readable(accesses_.get(), 0s) ||
                      start_ >= static_cast<std::uint64_t>(status_.st_size);
}

void Input::skip(std::uint64_t length) {
  if (!is_file()) {
    while (spooled_ < length && spool(std::min<std::uint64_t>(kBlock, length - spooled_)) > 0) {
    }
  } else if (::lseek(fd_, static_cast<off_t>(start_ + length), SEEK_SET) < 0) {
    sys::fail_errno("seek in {}", kInputName);
  }
}

const std::string& Input::file_digest() {
  if (!file_digest_.empty()) return file_digest_;
  std::string sum = digest(std::to_string(start_));
  char block[kBlock];
  for (std::uint64_t at = 0; const std::size_t got = sys::read_at(fd_, block, at, kInputName); at += got)
    add_block(sum, {block, got});
  return file_digest_ = sum;
}

bool Input::file_has_changed() const {
  struct stat now{};
  if (::fstat(fd_, &now) != 0) sys::fail_errno("examine {}", kInputName);
  return now.st_size != status_.st_size || now.st_mtim.tv_sec != status_.st_mtim.tv_sec ||
         now.st_mtim.tv_nsec != status_.st_mtim.tv_nsec;
}

void Input::look_ahead(std::uint64_t length, sys::Duration patience, const std::function<bool()>& cancelled) {
  const std::uint64_t may_take = kind_ == Kind::device ? length : length > kLookahead + 1 ? length - 1 : 0;
  sys::Time last_arrival = sys::now();
  while (bytes_seen() < length && !end_seen() && !(cancelled && cancelled())) {
    const std::uint64_t before = bytes_seen();
    if (spooled_ < may_take) {
      if (sys::await_readable(fd_, 5ms)) spool(std::min<std::uint64_t>(kBlock, may_take - spooled_));
    } else {
      // Asked first, since bytes may come between the two questions.
      const bool is_closed = await_hangup(fd_, ahead_.empty() ? 0ms : 5ms);
      const auto next = peek(kLookahead + 1);
      ahead_ = next.value_or("");
      ends_after_ahead_ = next && (next->empty() || (is_closed && next->size() == unread_bytes(fd_)));
      if (!next) sys::await_readable(fd_, 5ms);
    }
    if (bytes_seen() > before) {
      last_arrival = sys::now();
    } else if (sys::now() - last_arrival >= patience) {
      return;
    }
  }
}

// The blocks are the same wherever the spool ends.
std::string Input::digest_of_first(std::uint64_t length) const {
  std::string sum;
  std::string block;
  for (std::uint64_t at = 0; at < length; at += kBlock) {
    block.resize(std::min<std::uint64_t>(kBlock, length - at));
    const std::size_t got = at < spooled_ ? sys::read_at(spool_.get(), block, at, kSpoolName) : 0;
    if (got < block.size()) ahead_.copy(block.data() + got, block.size() - got, at + got - spooled_);
    add_block(sum, block);
  }
  return sum;
}

// The next bytes of a pipe or socket, which stay there. Empty at the end, and nothing if none have come yet.
std::optional<std::string> Input::peek(std::size_t most) {
  std::string bytes(most, '\0');
  ssize_t got = 0;
  if (kind_ == Kind::socket) {
    got = ::recv(fd_, bytes.data(), most, MSG_PEEK | MSG_DONTWAIT);
  } else {
    const sys::Pipe copy = sys::make_pipe();
    got = ::tee(fd_, copy.write_end.get(), most, SPLICE_F_NONBLOCK);
    if (got > 0) got = ::read(copy.read_end.get(), bytes.data(), most);
  }
  if (got < 0 && is_passing(errno)) return std::nullopt;
  if (got < 0) sys::fail_errno("read {}", kInputName);
  bytes.resize(static_cast<std::size_t>(got));
  return bytes;
}

void Input::lend() {
  if (kind_ == Kind::device) {
    spool(kBlock);
  } else if (kind_ == Kind::socket) {
    const auto next = peek(kPage);
    if (next && next->empty()) return end_feed();
    if (const std::size_t lent = next ? feed(*next) : 0) lent_ = lent;
  } else if (const ssize_t lent = ::tee(fd_, feed_.write_end.get(), kBlock, SPLICE_F_NONBLOCK); lent > 0) {
    lent_ = static_cast<std::size_t>(lent);
  } else if (lent == 0) {
    end_feed();
  } else if (errno == EPIPE) {
    feed_.write_end.reset();
  } else if (!is_passing(errno)) {
    sys::fail_errno("read {}", kInputName);
  }
}

// Takes from stdin as much as the command has read.
void Input::collect_loan(std::size_t unread) {
  const std::size_t lent = *std::exchange(lent_, std::nullopt);
  reading_.length = fed_ + lent - unread;
  if (lent > unread) fed_ += spool(lent - unread);
}

void Input::feed_from_spool() {
  char page[kPage];
  const std::size_t written = feed({page, sys::read_at(spool_.get(), page, fed_, kSpoolName)});
  fed_ += written;
  if (written > 0) lent_ = 0;
}

// Returns how much it has written.
std::size_t Input::feed(std::string_view bytes) {
  const ssize_t written = ::write(feed_.write_end.get(), bytes.data(), bytes.size());
  if (written >= 0) return static_cast<std::size_t>(written);
  if (errno == EPIPE) {
    feed_.write_end.reset();
  } else if (!is_passing(errno)) {
    sys::fail_errno("write to the command");
  }
  return 0;
}

// Whether the command reads the end cannot be seen, so it is taken to.
void Input::end_feed() {
  reading_.is_whole = true;
  feed_.write_end.reset();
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
  ahead_.erase(0, got);
  return got;
}

}  // namespace millrace::govern
