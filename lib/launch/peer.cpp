#include "launch/peer.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include "sys/error.hpp"
#include "sys/text/text.hpp"
#include "sys/time/clock.hpp"

namespace millrace::launch {

using namespace std::chrono_literals;

constexpr sys::Duration kLauncherKillDelay = 2s;
constexpr std::uint64_t kStderrTailSize = 2000;

Peer::Peer(const std::string& launcher, const std::vector<std::string>& argv) {
  if (launcher.empty()) {
    start_locally(argv);
  } else {
    start_with_launcher(launcher, argv);
  }
}

void Peer::start_locally(const std::vector<std::string>& argv) {
  int ends[2];
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) sys::fail_errno("create a socket");
  const sys::UniqueFd theirs(ends[1]);
  link_ = Link::over_socket(sys::UniqueFd(ends[0]));
  local_ = sys::spawn(
      {.argv = argv, .input = theirs.get(), .output = theirs.get(), .group = sys::Command::Group::callers});
}

// Pipes, because bash takes a socket on stdin for a remote login and reads ~/.bashrc.
void Peer::start_with_launcher(const std::string& launcher, const std::vector<std::string>& argv) {
  sys::Pipe to_peer = sys::make_pipe();
  sys::Pipe from_peer = sys::make_pipe();
  stderr_ = sys::UniqueFd(::memfd_create("launcher-stderr", MFD_CLOEXEC));
  if (!stderr_ || ::fcntl(stderr_.get(), F_SETFL, O_APPEND) != 0) sys::fail_errno("create a file in memory");

  std::vector<std::string> words{"/bin/sh", "-c", fmt::format("{} \"$@\"", sys::trim(launcher)), "launcher"};
  words.insert(words.end(), argv.begin(), argv.end());
  launcher_ = std::make_unique<sys::Supervisor>();
  launcher_->start({.argv = words,
                    .input = to_peer.read_end.get(),
                    .output = from_peer.write_end.get(),
                    .errors = stderr_.get(),
                    .group = sys::Command::Group::callers});
  link_ = {std::move(from_peer.read_end), std::move(to_peer.write_end)};
}

sys::Termination Peer::stop(sys::Duration timeout) {
  if (termination_) return *termination_;
  if (launcher_) {
    sys::await_readable(launcher_->fd(), timeout);
    return *(termination_ = launcher_->end_tree(kLauncherKillDelay));
  }
  const sys::Time deadline = sys::now() + timeout;
  for (sys::Duration pause = 100us; !(termination_ = local_.try_wait());
       pause = std::min<sys::Duration>(2 * pause, 2ms)) {
    if (sys::now() >= deadline) {
      local_.signal(SIGKILL);
      return *(termination_ = local_.wait());
    }
    std::this_thread::sleep_for(pause);
  }
  return *termination_;
}

std::string Peer::stderr_tail() const {
  if (!stderr_) return {};
  constexpr std::string_view kName = "the launcher's stderr";
  const std::uint64_t size = sys::file_size(stderr_.get(), kName);
  std::string tail(std::min(size, kStderrTailSize), '\0');
  tail.resize(sys::read_at(stderr_.get(), tail, size - tail.size(), kName));
  return std::string(sys::trim(tail));
}

void die_with_parent() {
  if (::prctl(PR_SET_PDEATHSIG, SIGKILL) != 0) sys::fail_errno("ask to end with the parent process");
}

}  // namespace millrace::launch
