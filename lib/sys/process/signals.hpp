#pragma once

#include <sys/signalfd.h>

#include <csignal>
#include <optional>
#include <vector>

#include "sys/io/fd.hpp"

namespace millrace::sys {

// Those of `signals` that we were not started to ignore, as SIGHUP is under nohup.
std::vector<int> unless_ignored(std::vector<int> signals);

// Each calls `handler` the first time that it comes, and has its default effect the second.
void handle_once(const std::vector<int>& signals, void (*handler)(int));

// While it lives, these signals are blocked and can be read from a descriptor. Make it before any thread.
class SignalReader {
 public:
  explicit SignalReader(const std::vector<int>& signals);
  SignalReader(const SignalReader&) = delete;
  SignalReader& operator=(const SignalReader&) = delete;
  ~SignalReader();

  int fd() const { return fd_.get(); }

  // It does not wait.
  std::optional<signalfd_siginfo> next() const;

 private:
  sigset_t before_{};
  UniqueFd fd_;
};

// Ends the process with that signal, so that a calling shell stops too.
[[noreturn]] void die_of(int signal);

}  // namespace millrace::sys
