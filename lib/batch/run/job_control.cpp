#include "batch/run/job_control.hpp"

#include <sys/timerfd.h>

#include <algorithm>
#include <csignal>

#include "batch/run/runner.hpp"
#include "sys/error.hpp"
#include "sys/time/clock.hpp"

namespace millrace::batch {

using namespace std::chrono_literals;

void JobControl::suspend(const std::function<void()>& wait_while_stopped) {
  std::vector<std::unique_lock<std::mutex>> locks;
  locks.emplace_back(mutex_);
  for (Slot* slot : slots_) locks.emplace_back(slot->mutex_);

  const sys::Time began = sys::now();
  for (Slot* slot : slots_) slot->stop();
  wait_while_stopped();
  const sys::Duration away = sys::now() - began;
  for (Slot* slot : slots_) slot->resume(away);
}

JobControl::Slot::Slot(JobControl& control) : control_(control) {
  const std::lock_guard lock(control_.mutex_);
  control_.slots_.push_back(this);
}

JobControl::Slot::~Slot() {
  const std::lock_guard lock(control_.mutex_);
  std::erase(control_.slots_, this);
}

void JobControl::Slot::start(const sys::Command& command, std::optional<sys::Duration> timeout) {
  const std::lock_guard lock(mutex_);
  timer_.reset();
  if (timeout) {
    timer_ = sys::UniqueFd(::timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC));
    if (!timer_) sys::fail_errno("create a timer");
    deadline_ = sys::now() - away_ + *timeout;
    set_timer(*timeout);
    supervisor_.end_when_readable(timer_.get(), kGrace);
  }
  supervisor_.start(command);
  has_job_ = true;
  unreported_stops_ = 0;
}

std::optional<sys::Supervisor::Event> JobControl::Slot::next_event() {
  const std::lock_guard lock(mutex_);
  const sys::Supervisor::Event event = supervisor_.next_event();
  has_job_ = supervisor_.running();
  if (event.stop_signal != SIGTSTP || unreported_stops_ == 0) return event;
  --unreported_stops_;
  return std::nullopt;
}

// The grace period may take seconds, so the lock is released first. Otherwise Ctrl-Z would wait for it.
sys::Termination JobControl::Slot::end_tree() {
  {
    const std::lock_guard lock(mutex_);
    has_job_ = false;
  }
  return supervisor_.end_tree(kGrace);
}

sys::Time JobControl::Slot::now() {
  const std::lock_guard lock(mutex_);
  return sys::now() - away_;
}

void JobControl::Slot::stop() {
  if (!has_job_) return;
  if (timer_) set_timer(0s);
  supervisor_.signal(SIGTSTP);
  ++unreported_stops_;
}

void JobControl::Slot::resume(sys::Duration away) {
  away_ += away;
  if (!has_job_) return;
  supervisor_.signal(SIGCONT);
  if (timer_) set_timer(std::max<sys::Duration>(deadline_ - (sys::now() - away_), 1ns));
}

// A wait of zero disarms the timer.
void JobControl::Slot::set_timer(sys::Duration wait) const {
  const itimerspec setting{.it_interval = {}, .it_value = {wait / 1s, (wait % 1s).count()}};
  if (::timerfd_settime(timer_.get(), 0, &setting, nullptr) != 0) sys::fail_errno("set a timer");
}

}  // namespace millrace::batch
