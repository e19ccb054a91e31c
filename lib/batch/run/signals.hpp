#pragma once

#include <thread>

#include "batch/run/job_control.hpp"
#include "batch/stop.hpp"
#include "sys/process/signals.hpp"

namespace millrace::batch {

// Turns SIGINT, SIGTERM and SIGHUP into an abort. A second one kills us, and so does a clean-up that hangs
// on a reader of our output. SIGTSTP stops the jobs with us. Make it before any other thread.
class SignalWatcher {
 public:
  SignalWatcher(StopRequest& stop, JobControl& jobs);
  ~SignalWatcher() { done_.raise(); }

  bool received() const { return received_ != 0; }

  // Dies of the signal that came, if any, so that a calling shell stops too.
  void pass_on() const;

 private:
  int await_ending_signal(JobControl& jobs) const;
  void watch(StopRequest& stop, JobControl& jobs);

  sys::SignalReader pending_;
  sys::SignalReader suspension_;
  std::atomic<int> received_ = 0;
  WaitableFlag done_;
  std::jthread thread_;
};

}  // namespace millrace::batch
