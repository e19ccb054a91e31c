#include "govern/run/signals.hpp"

#include <sys/signalfd.h>
#include <unistd.h>

#include "sys/error.hpp"

namespace millrace::govern {

Signals::Signals() {
  sigset_t wanted;
  ::sigemptyset(&wanted);
  for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2}) {
    struct sigaction action{};
    if (::sigaction(number, nullptr, &action) == 0 && action.sa_handler != SIG_IGN)
      ::sigaddset(&wanted, number);
  }
  fd_ = sys::UniqueFd(::signalfd(-1, &wanted, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!fd_) sys::fail_errno("create a signalfd");
  ::pthread_sigmask(SIG_BLOCK, &wanted, &before_);
}

Signals::~Signals() { ::pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

std::optional<Signals::Received> Signals::next() {
  signalfd_siginfo info{};
  if (::read(fd(), &info, sizeof info) < 0) {
    if (errno == EAGAIN) return std::nullopt;
    sys::fail_errno("read a signal");
  }
  const int number = static_cast<int>(info.ssi_signo);
  return Received{number, info.ssi_code == SI_KERNEL && (number == SIGINT || number == SIGQUIT)};
}

std::optional<Signals::Received> Signals::next_to_pass_on() {
  const auto received = next();
  if (received && received->number != SIGUSR1 && received->number != SIGUSR2)
    interruption_ = received->number;
  return received;
}

bool Signals::interrupted_within(sys::Duration patience) {
  if (interruption_ == 0 && sys::await_readable(fd(), patience)) {
    if (const auto received = next()) interruption_ = received->number;
  }
  return interruption_ != 0;
}

}  // namespace millrace::govern
