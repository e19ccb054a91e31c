#include "batch/run/signals.hpp"

#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "sys/error.hpp"

namespace millrace::batch {

// timeout(1) signals us and then our group, and that is not an impatient user.
constexpr std::chrono::milliseconds kEchoTime{200};
constexpr int kCleanUpMillis = 8000;

SignalWatcher::SignalWatcher(Stop& stop) {
  ::sigemptyset(&signals_);
  ::sigaddset(&signals_, SIGINT);
  ::sigaddset(&signals_, SIGTERM);
  struct sigaction on_hang_up{};
  ::sigaction(SIGHUP, nullptr, &on_hang_up);
  if (on_hang_up.sa_handler != SIG_IGN) ::sigaddset(&signals_, SIGHUP);  // nohup
  ::pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
  pending_ = sys::UniqueFd(::signalfd(-1, &signals_, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!pending_) sys::fail_errno("create a signalfd");
  thread_ = std::jthread([this, &stop] { watch(stop); });
}

void SignalWatcher::watch(Stop& stop) {
  signalfd_siginfo signal{};
  const auto take = [&] { return ::read(pending_.get(), &signal, sizeof signal) > 0; };
  do {
    if (!done_.await_readable(pending_.get())) return;
  } while (!take());
  received_ = static_cast<int>(signal.ssi_signo);
  stop.abort();
  done_.sleep(kEchoTime);
  while (take()) {
  }
  pollfd watched[] = {{pending_.get(), POLLIN, 0}, {done_.fd(), POLLIN, 0}};
  ::poll(watched, 2, kCleanUpMillis);
  pass_on();
}

void SignalWatcher::pass_on() const {
  if (received_ == 0) return;
  std::signal(received_, SIG_DFL);
  ::pthread_sigmask(SIG_UNBLOCK, &signals_, nullptr);
  std::raise(received_);
  ::_exit(128 + received_);  // The first process of a container is immune.
}

}  // namespace millrace::batch
