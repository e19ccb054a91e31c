#pragma once

#include <optional>

#include "sys/process/signals.hpp"
#include "sys/text/units.hpp"

namespace millrace::govern {

// While it exists, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1 and SIGUSR2 are read from a descriptor. Signals
// that were ignored at startup, as under nohup, stay ignored.
class SignalWatcher {
 public:
  // A signal that has arrived.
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
