#pragma once

#include <optional>

#include "sys/process/signals.hpp"
#include "sys/text/units.hpp"

namespace millrace::govern {

// Catches the signals sent to govern, so that govern can forward them to the running command, and stop
// waiting or retrying.
//
// Until the watcher is destroyed, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1 and SIGUSR2 are read from fd()
// and do not end the process. Signals that were ignored at startup, as under nohup, stay ignored.
class SignalWatcher {
 public:
  // A signal that govern has received, and may have to forward to the command.
  struct Received {
    int number;
    bool from_keyboard;  // If so, the terminal has sent it to the command too.
  };

  SignalWatcher();

  int fd() const { return reader_.fd(); }

  // Use this while a command runs. Every signal but SIGUSR1 and SIGUSR2 also counts as an interruption.
  std::optional<Received> next_to_forward();

  // Use this while no command runs, when any of the signals is an interruption. Waits up to `max_wait`, and
  // returns true if there has been one, now or earlier.
  bool interrupted_within(sys::Duration max_wait);

  // The signal that interrupted, or 0.
  int interruption() const { return interruption_; }

 private:
  std::optional<Received> next();

  sys::SignalReader reader_;
  int interruption_ = 0;
};

}  // namespace millrace::govern
