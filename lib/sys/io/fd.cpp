#include "sys/io/fd.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "sys/error.hpp"

namespace millrace::sys {
namespace {

// Whether a failed read or write should be repeated. Another process can make an inherited pipe
// non-blocking at any time, so that case waits here.
bool may_retry(int fd, short event) {
  if (errno != EAGAIN) return errno == EINTR;
  pollfd waiting{fd, event, 0};
  return ::poll(&waiting, 1, -1) >= 0 || errno == EINTR;
}

}  // namespace

void UniqueFd::reset() noexcept {
  if (raw_ >= 0) ::close(release());
}

void UniqueFd::close(std::string_view name) {
  if (::close(release()) != 0 && errno != EINTR) fail_errno("close {}", name);
}

UniqueFd open_file(const std::string& path, int flags, mode_t mode) {
  for (;;) {
    const int raw = ::open(path.c_str(), flags | O_CLOEXEC, mode);
    if (raw >= 0) return UniqueFd(raw);
    if (errno != EINTR) fail_errno("open {}", path);
  }
}

Pipe make_pipe() {
  int ends[2];
  if (::pipe2(ends, O_CLOEXEC) != 0) fail_errno("create a pipe");
  return {UniqueFd(ends[0]), UniqueFd(ends[1])};
}

UniqueFd duplicate(int fd) {
  UniqueFd copy(::fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
  if (!copy) fail_errno("duplicate a descriptor");
  return copy;
}

bool await_readable(int fd, std::chrono::nanoseconds timeout) {
  using namespace std::chrono;
  const auto deadline = steady_clock::now() + timeout;
  for (;;) {
    const auto left = std::max(deadline - steady_clock::now(), nanoseconds::zero());
    const timespec limit{left / 1s, (left % 1s).count()};
    pollfd waiting{fd, POLLIN, 0};
    const int ready = ::ppoll(&waiting, 1, &limit, nullptr);
    if (ready >= 0) return ready > 0;
    if (errno != EINTR) fail_errno("wait for input");
  }
}

void enlarge_pipe(int fd) {
  constexpr int kUnprivilegedMaximum = 1 << 20;
  ::fcntl(fd, F_SETPIPE_SZ, kUnprivilegedMaximum);
}

std::size_t read_some(int fd, std::span<char> into, std::string_view name) {
  for (;;) {
    const ssize_t got = ::read(fd, into.data(), into.size());
    if (got >= 0) return static_cast<std::size_t>(got);
    if (!may_retry(fd, POLLIN)) fail_errno("read {}", name);
  }
}

std::size_t read_at(int fd, std::span<char> into, std::uint64_t offset, std::string_view name) {
  std::size_t filled = 0;
  while (filled < into.size()) {
    const ssize_t got =
        ::pread(fd, into.data() + filled, into.size() - filled, static_cast<off_t>(offset + filled));
    if (got == 0) break;
    if (got > 0) filled += static_cast<std::size_t>(got);
    if (got < 0 && errno != EINTR) fail_errno("read {}", name);
  }
  return filled;
}

void write_all(int fd, std::string_view bytes, std::string_view name) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(fd, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(written));
    } else if (errno == EPIPE && fd == STDOUT_FILENO) {
      throw ClosedOutput();
    } else if (!may_retry(fd, POLLOUT)) {
      fail_errno("write {}", name);
    }
  }
}

void sync_file(int fd, std::string_view name) {
  if (::fsync(fd) != 0) fail_errno("sync {}", name);
}

std::uint64_t file_size(int fd, std::string_view name) {
  struct stat status{};
  if (::fstat(fd, &status) != 0) fail_errno("examine {}", name);
  return static_cast<std::uint64_t>(status.st_size);
}

}  // namespace millrace::sys
