#pragma once

#include <sys/signalfd.h>

#include <csignal>
#include <optional>
#include <vector>

#include "sys/io/fd.hpp"

namespace millrace::sys {

// Returns `signals` without those that were ignored when the program started, as SIGHUP is under nohup.
std::vector<int> unless_ignored(std::vector<int> signals);

// Calls `handler` the first time that each signal arrives. The second time, it has its default effect.
void handle_once(const std::vector<int>& signals, void (*handler)(int));

// Lets a program receive signals by polling a descriptor, without a signal handler. The signals stay blocked
// until the reader is destroyed. Create the reader before starting any thread.
class SignalReader {
 public:
  explicit SignalReader(const std::vector<int>& signals);
  SignalReader(const SignalReader&) = delete;
  SignalReader& operator=(const SignalReader&) = delete;
  ~SignalReader();

  int fd() const { return fd_.get(); }

  // Returns the next pending signal, if any, without waiting.
  std::optional<signalfd_siginfo> next() const;

 private:
  sigset_t before_{};
  UniqueFd fd_;
};

// Ends the process with that signal, so that a calling shell stops too.
[[noreturn]] void die_of(int signal);

}  // namespace millrace::sys
