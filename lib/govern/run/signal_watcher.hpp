#pragma once

#include <optional>

#include "sys/process/signals.hpp"
#include "sys/text/units.hpp"

namespace millrace::govern {

// While it lives, the signals with which users end or prod a program are read from a descriptor. Those that
// we were started to ignore, as under nohup, stay ignored.
class SignalWatcher {
 public:
  struct Received {
    int number;
    bool from_keyboard;  // Then our whole process group has got it.
  };

  SignalWatcher();

  int fd() const { return reader_.fd(); }

  // For a running command. SIGUSR1 and SIGUSR2 are its own business, and the others also interrupt us.
  std::optional<Received> next_to_forward();

  // With no command to pass them on to, any of them interrupts. Tells whether one has, now or earlier.
  bool interrupted_within(sys::Duration max_wait);

  // The signal that interrupted, or 0.
  int interruption() const { return interruption_; }

 private:
  std::optional<Received> next();

  sys::SignalReader reader_;
  int interruption_ = 0;
};

}  // namespace millrace::govern
