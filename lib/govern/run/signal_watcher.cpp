#include "govern/run/signal_watcher.hpp"

namespace millrace::govern {

Signals::Signals() : reader_(sys::unless_ignored({SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2})) {}

std::optional<Signals::Received> Signals::next() {
  const auto info = reader_.next();
  if (!info) return std::nullopt;
  const int number = static_cast<int>(info->ssi_signo);
  return Received{number, info->ssi_code == SI_KERNEL && (number == SIGINT || number == SIGQUIT)};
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
