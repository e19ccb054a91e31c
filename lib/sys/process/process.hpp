#pragma once

#include <sys/types.h>
#include <unistd.h>

#include <optional>
#include <string>
#include <utility>
#include <vector>

// Starting a program. Users' commands go through sys/supervisor.hpp, which builds on this.
namespace millrace::sys {

// In place of a descriptor: /dev/null.
inline constexpr int kNullDevice = -1;

struct Command {
  enum class Group {
    own,      // The terminal's keys do not reach it, and it stops if it reads from the terminal.
    callers,  // It shares the terminal and its keys with the caller, like the next stage of a pipeline.
  };

  std::vector<std::string> argv{};
  std::string program{};                   // The file to run. Empty: argv[0], looked up in PATH.
  std::vector<std::string> environment{};  // "NAME=value", over the caller's own.
  std::string directory{};                 // Empty: the caller's.
  int input = kNullDevice;                 // The caller keeps these three, and may close them once started.
  int output = STDOUT_FILENO;
  int errors = STDERR_FILENO;
  Group group = Group::own;
};

struct Termination {
  int exit_code = 0;    // 0 after a signal.
  int signal = 0;       // What killed it, if anything did.
  int start_error = 0;  // The errno if it never ran. `exit_code` is then 127 or 126, as in a shell.
  // Its supervisor was killed, so we killed the command. `signal` is SIGKILL, through no fault of its own.
  bool supervisor_died = false;

  static Termination from_wait_status(int status);
  bool succeeded() const { return exit_code == 0 && signal == 0; }
  int shell_status() const { return signal != 0 ? 128 + signal : exit_code; }

  // "exited with status 3", "was killed by SIGKILL" or "could not start: Permission denied".
  std::string describe() const;
};

// A child process. The destructor kills it, if it still runs, and collects it.
class Child {
 public:
  Child() = default;
  explicit Child(pid_t pid) : pid_(pid) {}
  Child(Child&& from) noexcept : pid_(from.release()) {}
  Child& operator=(Child from) noexcept {
    std::swap(pid_, from.pid_);
    return *this;
  }
  ~Child();

  // 0 once it has been collected.
  pid_t pid() const { return pid_; }
  explicit operator bool() const { return pid_ != 0; }
  pid_t release() { return std::exchange(pid_, 0); }

  void signal(int number) const;

  // Both collect it, which can be done once.
  Termination wait();
  std::optional<Termination> try_wait();

 private:
  std::optional<Termination> collect(int options);

  pid_t pid_ = 0;
};

// Starts `command` with no signal blocked and SIGPIPE restored, or throws a SystemError. It copies no
// memory and is safe among threads. Nothing ends the child if we are killed.
Child spawn(const Command& command);

// The same for a supervisor, which has one thread, no signal handler and every signal blocked. The child
// dies with its parent.
Child spawn_from_supervisor(const Command& command);

// Throws if a string of `command` holds a NUL, which would cut it short.
void require_no_nul(const Command& command);

}  // namespace millrace::sys
