#include "govern/run/signal_watcher.hpp"

namespace millrace::govern {

SignalWatcher::SignalWatcher()
    : reader_(sys::unless_ignored({SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2})) {}

std::optional<SignalWatcher::Received> SignalWatcher::next() {
  const auto info = reader_.next();
  if (!info) return std::nullopt;
  const int number = static_cast<int>(info->ssi_signo);
  return Received{number, info->ssi_code == SI_KERNEL && (number == SIGINT || number == SIGQUIT)};
}

std::optional<SignalWatcher::Received> SignalWatcher::next_to_forward() {
  const auto received = next();
  if (received && received->number != SIGUSR1 && received->number != SIGUSR2)
    interruption_ = received->number;
  return received;
}

bool SignalWatcher::interrupted_within(sys::Duration max_wait) {
  if (interruption_ == 0 && sys::await_readable(fd(), max_wait)) {
    if (const auto received = next()) interruption_ = received->number;
  }
  return interruption_ != 0;
}

}  // namespace millrace::govern
