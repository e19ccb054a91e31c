#include "sys/process/signals.hpp"

#include <unistd.h>

#include "sys/error.hpp"

namespace millrace::sys {
namespace {

sigset_t set_of(const std::vector<int>& signals) {
  sigset_t set;
  ::sigemptyset(&set);
  for (const int signal : signals) ::sigaddset(&set, signal);
  return set;
}

}  // namespace

std::vector<int> unless_ignored(std::vector<int> signals) {
  std::erase_if(signals, [](int signal) {
    struct sigaction action{};
    return ::sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
  });
  return signals;
}

void handle_once(const std::vector<int>& signals, void (*handler)(int)) {
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = static_cast<int>(SA_RESTART | SA_RESETHAND);
  for (const int signal : signals) {
    if (::sigaction(signal, &action, nullptr) != 0) fail_errno("handle signal {}", signal);
  }
}

SignalReader::SignalReader(const std::vector<int>& signals) {
  const sigset_t set = set_of(signals);
  fd_ = UniqueFd(::signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!fd_) fail_errno("create a signalfd");
  ::pthread_sigmask(SIG_BLOCK, &set, &before_);
}

SignalReader::~SignalReader() { ::pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

std::optional<signalfd_siginfo> SignalReader::next() const {
  signalfd_siginfo info{};
  if (::read(fd(), &info, sizeof info) >= 0) return info;
  if (errno != EAGAIN) fail_errno("read a signal");
  return std::nullopt;
}

void die_of(int signal) {
  const sigset_t set = set_of({signal});
  std::signal(signal, SIG_DFL);
  ::pthread_sigmask(SIG_UNBLOCK, &set, nullptr);
  std::raise(signal);
  ::_exit(128 + signal);  // PID 1 of a container survives its own signal.
}

}  // namespace millrace::sys
