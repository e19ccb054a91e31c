#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sys/process/process.hpp"

namespace millrace::batch {

// $SHELL if it is of the Bourne family, and not /bin/sh. Otherwise bash, or /bin/sh where there is none.
std::string choose_shell();

// In bash or dash.
bool is_builtin(const std::string& name);

// The words of a line that has quotes at most, and nothing for a shell to expand, redirect or assign.
std::optional<std::vector<std::string>> plain_words(std::string_view line);

// A shell, and the knowledge of when it would do nothing but start one program.
class Shell {
 public:
  // Changes our environment as the shell would change its own, so make it before any thread or job.
  explicit Shell(std::string path);

  sys::Command interpreted(const std::string& line) const;

  // Nothing if the line needs the shell. If the program does not start, use the shell after all: it knows
  // what to do with a script that lacks #!, and how to word an error.
  std::optional<sys::Command> direct(std::string_view line) const;

  // bash becomes the program. dash waits for it, and tells of a fatal signal by a message and a status.
  bool reports_signals() const { return kind_ == Kind::dash; }

 private:
  enum class Kind { bash, dash, unpredictable };

  void adopt_environment() const;
  std::optional<std::string> find_program(const std::string& name) const;

  std::string path_;
  Kind kind_ = Kind::unpredictable;
  bool skips_bashrc_ = false;
  std::vector<std::string> directories_;  // Of PATH.
};

}  // namespace millrace::batch
