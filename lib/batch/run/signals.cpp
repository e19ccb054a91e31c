#include "batch/run/signals.hpp"

#include <poll.h>

namespace millrace::batch {
namespace {

// timeout(1) signals us and then our group, and that is not an impatient user.
constexpr std::chrono::milliseconds kEchoTime{200};
constexpr int kCleanUpMillis = 8000;

std::vector<int> ending_signals() {
  std::vector<int> signals = sys::unless_ignored({SIGHUP});
  signals.insert(signals.end(), {SIGINT, SIGTERM});
  return signals;
}

}  // namespace

SignalWatcher::SignalWatcher(Stop& stop)
    : pending_(ending_signals()), thread_([this, &stop] { watch(stop); }) {}

void SignalWatcher::watch(Stop& stop) {
  std::optional<signalfd_siginfo> signal;
  while (!signal) {
    if (!done_.await_readable(pending_.fd())) return;
    signal = pending_.next();
  }
  received_ = static_cast<int>(signal->ssi_signo);
  stop.abort();
  done_.sleep(kEchoTime);
  while (pending_.next()) continue;
  pollfd watched[] = {{pending_.fd(), POLLIN, 0}, {done_.fd(), POLLIN, 0}};
  ::poll(watched, 2, kCleanUpMillis);
  pass_on();
}

void SignalWatcher::pass_on() const {
  if (received_ != 0) sys::die_of(received_);
}

}  // namespace millrace::batch
