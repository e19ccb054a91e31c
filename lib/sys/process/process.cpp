#include "sys/process/process.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <system_error>

#include "sys/error.hpp"
#include "sys/process/supervisor/orphans.hpp"

namespace millrace::sys {
namespace {

// Holds all that the child needs before exec. The child shares its parent's memory, so it must not allocate.
struct SpawnContext {
  const Command& command;
  std::vector<char*> argv;
  std::vector<char*> environment;
  bool from_supervisor;
  volatile int error = 0;  // Set by the child.
};

std::vector<char*> pointers_to(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<char*> environment_with(const std::vector<std::string>& additions) {
  std::vector<char*> merged;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const auto replaces = [entry](const std::string& addition) {
      return std::strncmp(*entry, addition.c_str(), addition.find('=') + 1) == 0;
    };
    if (std::ranges::none_of(additions, replaces)) merged.push_back(*entry);
  }
  for (char* addition : pointers_to(additions)) merged.push_back(addition);
  return merged;
}

// The parent's signal handlers must not run in the child, because the two share their memory.
void reset_signal_handlers() {
  for (int number = 1; number < NSIG; ++number) {
    struct sigaction action{};
    if (::sigaction(number, nullptr, &action) != 0 || action.sa_handler == SIG_DFL) continue;
    if (action.sa_handler != SIG_IGN || number == SIGPIPE) std::signal(number, SIG_DFL);
  }
}

bool install_descriptors(const Command& command) {
  std::array sources{command.input, command.output, command.errors};
  // A descriptor from 0 to 2 could be overwritten by dup2 before it has been copied itself.
  for (int& source : sources) {
    if (source == kNullDevice) source = ::open("/dev/null", O_RDWR | O_CLOEXEC);
    if (source >= 0 && source <= STDERR_FILENO) source = ::fcntl(source, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (source < 0) return false;
  }
  int target = STDIN_FILENO;
  return std::ranges::all_of(sources, [&target](int source) { return ::dup2(source, target++) >= 0; });
}

// Returns only if it fails.
void exec_command(const SpawnContext& context) {
  const Command& command = context.command;
  if (context.from_supervisor) {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  } else {
    reset_signal_handlers();
  }
  if (command.group == Command::Group::own && ::setpgid(0, 0) != 0) return;
  if (!install_descriptors(command)) return;
  if (!command.directory.empty() && ::chdir(command.directory.c_str()) != 0) return;
  sigset_t none;
  ::sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
  if (command.program.empty()) {
    ::execvpe(context.argv.front(), context.argv.data(), context.environment.data());
  } else {
    ::execve(command.program.c_str(), context.argv.data(), context.environment.data());
  }
}

// posix_spawn is not used: it cannot set PR_SET_PDEATHSIG, and makes a hundred system calls for signals.
[[gnu::noinline]] pid_t vfork_into(SpawnContext& context) {
  const pid_t pid = ::vfork();
  if (pid == 0) {
    exec_command(context);
    context.error = errno;
    ::_exit(127);
  }
  if (pid < 0) context.error = errno;
  return pid;
}

SpawnContext prepare(const Command& command, bool from_supervisor) {
  return {command, pointers_to(command.argv), environment_with(command.environment), from_supervisor};
}

Child adopt(pid_t pid, const SpawnContext& context) {
  Child child(std::max(pid, 0));
  if (context.error != 0) throw SystemError(context.error, "run " + context.command.argv.front());
  return child;
}

}  // namespace

Termination Termination::from_wait_status(int status) {
  return WIFSIGNALED(status) ? Termination{.signal = WTERMSIG(status)}
                             : Termination{.exit_code = WEXITSTATUS(status)};
}

std::string Termination::describe() const {
  if (start_error != 0) return "could not start: " + std::generic_category().message(start_error);
  if (supervisor_died) return "was ended because its supervisor process was killed";
  if (signal == 0) return fmt::format("exited with status {}", exit_code);
  const char* name = ::sigabbrev_np(signal);
  return name != nullptr ? fmt::format("was killed by SIG{}", name)
                         : fmt::format("was killed by signal {}", signal);
}

Child::~Child() {
  signal(SIGKILL);
  while (pid_ != 0 && ::waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

void Child::signal(int number) const {
  if (pid_ != 0) ::kill(pid_, number);
}

Termination Child::wait() { return *collect(0); }

std::optional<Termination> Child::try_wait() { return collect(WNOHANG); }

std::optional<Termination> Child::collect(int options) {
  if (pid_ == 0) throw std::logic_error("a child process was collected twice");
  for (;;) {
    int status = 0;
    const pid_t found = ::waitpid(pid_, &status, options);
    if (found == 0) return std::nullopt;
    if (found < 0 && errno == EINTR) continue;
    const pid_t pid = release();
    if (found < 0) fail_errno("wait for process {}", pid);
    return Termination::from_wait_status(status);
  }
}

Child spawn(const Command& command) {
  require_no_nul(command);
  // The parent process may have left SIGCHLD ignored, and then the kernel discards exit statuses.
  struct sigaction on_child{};
  ::sigaction(SIGCHLD, nullptr, &on_child);
  if (on_child.sa_handler == SIG_IGN) std::signal(SIGCHLD, SIG_DFL);

  SpawnContext context = prepare(command, false);
  const pid_t pid = supervision::start_own_child([&context] {
    sigset_t all;
    sigset_t before;
    ::sigfillset(&all);
    ::pthread_sigmask(SIG_SETMASK, &all, &before);
    const pid_t started = vfork_into(context);
    ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
    return started;
  });
  return adopt(pid, context);
}

Child spawn_from_supervisor(const Command& command) {
  SpawnContext context = prepare(command, true);
  return adopt(vfork_into(context), context);
}

void require_no_nul(const Command& command) {
  const auto has_nul = [](const std::string& text) { return text.find('\0') != std::string::npos; };
  if (std::ranges::any_of(command.argv, has_nul) || std::ranges::any_of(command.environment, has_nul) ||
      has_nul(command.program) || has_nul(command.directory)) {
    fail("a command cannot hold a NUL byte");
  }
}

}  // namespace millrace::sys
