#pragma once

#include <fmt/core.h>

#include <cerrno>
#include <stdexcept>
#include <string>
#include <utility>

namespace millrace::sys {

// A failure to tell the user about. Its text names the place, the cause and, where there is one, the remedy.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The command line is wrong.
class UsageError : public Error {
 public:
  using Error::Error;
};

// A system call failed. Reads as "open out/map-7: Permission denied".
class SystemError : public Error {
 public:
  SystemError(int code, const std::string& action);
  int code() const { return code_; }

 private:
  int code_;
};

// Whoever read our stdout has left. That ends a program quietly.
class ClosedOutput : public SystemError {
 public:
  ClosedOutput() : SystemError(EPIPE, "write standard output") {}
};

template <typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> text, Args&&... args) {
  throw Error(fmt::format(text, std::forward<Args>(args)...));
}

template <typename... Args>
[[noreturn]] void fail_usage(fmt::format_string<Args...> text, Args&&... args) {
  throw UsageError(fmt::format(text, std::forward<Args>(args)...));
}

// Reports errno as the outcome of `action`.
template <typename... Args>
[[noreturn]] void fail_errno(fmt::format_string<Args...> action, Args&&... args) {
  const int code = errno;  // Building the message may overwrite errno.
  throw SystemError(code, fmt::format(action, std::forward<Args>(args)...));
}

}  // namespace millrace::sys
