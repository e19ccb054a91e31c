#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sys/process/process.hpp"

namespace millrace::batch {

// Returns $SHELL if it is a Bourne-style shell other than /bin/sh. Otherwise returns bash, or /bin/sh if bash
// is missing.
std::string choose_shell();

// Whether `name` is a builtin of bash or dash.
bool is_builtin(const std::string& name);

// Splits a line into words if it needs nothing from a shell but the removal of quotes. Otherwise returns
// nothing.
std::optional<std::vector<std::string>> plain_words(std::string_view line);

// Turns a command line into a process to start. If the shell would only start one program, that program is
// started directly, which saves the time of starting the shell.
class Shell {
 public:
  // Changes our environment as the shell would change its own, so construct it before any thread or job
  // starts.
  explicit Shell(std::string path);

  // The command that runs `line` through the shell.
  sys::Command interpreted(const std::string& line) const;

  // The command that runs `line` without a shell, or nothing if the line needs one. If it fails to start, use
  // interpreted(): the shell can run a script that lacks #!, and gives the usual error message.
  std::optional<sys::Command> direct(std::string_view line) const;

  // bash replaces itself with the program. dash waits for it, and reports a fatal signal with a message and
  // an exit status.
  bool reports_signals() const { return kind_ == Kind::dash; }

 private:
  // The shell whose behaviour direct() must imitate. With `unpredictable`, every line goes through the shell.
  enum class Kind { bash, dash, unpredictable };

  void adopt_environment() const;
  std::optional<std::string> find_program(const std::string& name) const;

  std::string path_;
  Kind kind_ = Kind::unpredictable;
  bool skips_bashrc_ = false;
  std::vector<std::string> directories_;  // Of PATH.
};

}  // namespace millrace::batch
