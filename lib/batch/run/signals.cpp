#include "batch/run/signals.hpp"

#include <poll.h>

#include "sys/error.hpp"

namespace millrace::batch {
namespace {

// timeout(1) signals us and then our group. A repeat within this time does not count as a second signal.
constexpr std::chrono::milliseconds kEchoTime{200};
constexpr int kCleanUpMillis = 8000;

std::vector<int> ending_signals() {
  std::vector<int> signals = sys::unless_ignored({SIGHUP});
  signals.insert(signals.end(), {SIGINT, SIGTERM});
  return signals;
}

// The signal is left pending until here, so that the kernel drops it if SIGCONT has come in the meantime.
void obey_pending_stop() {
  sigset_t stop;
  ::sigemptyset(&stop);
  ::sigaddset(&stop, SIGTSTP);
  ::pthread_sigmask(SIG_UNBLOCK, &stop, nullptr);
  ::pthread_sigmask(SIG_BLOCK, &stop, nullptr);
}

}  // namespace

SignalWatcher::SignalWatcher(StopRequest& stop, JobControl& jobs)
    : pending_(ending_signals()),
      suspension_(sys::unless_ignored({SIGTSTP})),
      thread_([this, &stop, &jobs] { watch(stop, jobs); }) {}

// Returns the signal's number, or 0 if the run ends first.
int SignalWatcher::await_ending_signal(JobControl& jobs) const {
  for (;;) {
    pollfd watched[] = {{suspension_.fd(), POLLIN, 0}, {pending_.fd(), POLLIN, 0}, {done_.fd(), POLLIN, 0}};
    if (::poll(watched, std::size(watched), -1) < 0 && errno != EINTR) sys::fail_errno("wait for a signal");
    if (done_.raised()) return 0;
    if (const auto signal = pending_.next()) return static_cast<int>(signal->ssi_signo);
    if (watched[0].revents != 0) jobs.suspend(obey_pending_stop);
  }
}

void SignalWatcher::watch(StopRequest& stop, JobControl& jobs) {
  received_ = await_ending_signal(jobs);
  if (!received()) return;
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
