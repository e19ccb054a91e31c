#pragma once

#include <thread>

#include "batch/run/job_control.hpp"
#include "batch/stop.hpp"
#include "sys/process/signals.hpp"

namespace millrace::batch {

// Turns SIGINT, SIGTERM and SIGHUP into an abort of the run, so that ebatch ends its jobs and closes its
// files before exiting. The process dies at once on a second signal, or if the clean-up hangs on a reader of
// our output. SIGTSTP suspends the jobs along with ebatch. Construct the watcher before any other thread
// starts.
class SignalWatcher {
 public:
  SignalWatcher(StopRequest& stop, JobControl& jobs);
  ~SignalWatcher() { done_.raise(); }

  bool received() const { return received_ != 0; }

  // Kills the process with the signal that arrived, if any, so that a calling shell stops too.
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
