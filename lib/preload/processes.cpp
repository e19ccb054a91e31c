// Wrappers of the functions that start programs. They pass the library on, whatever environment is given.

#include <alloca.h>
#include <spawn.h>

#include <cerrno>
#include <climits>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>

#include "preload/executable.hpp"
#include "preload/recorder.hpp"

namespace millrace::preload {
namespace {

using Words = char* const*;

constexpr std::string_view kPreload = "LD_PRELOAD=";
// The most arguments that are recorded for an unobservable program.
constexpr std::size_t kMaxArguments = 64;
constexpr std::size_t kLongestShellCommand = 16 << 10;

std::size_t count(Words words) {
  std::size_t size = 0;
  while (words != nullptr && words[size] != nullptr) ++size;
  return size;
}

// The index of the variable that takes effect, or of the final null if there is none.
std::size_t find(Words environment, std::string_view prefix) {
  for (std::size_t index = count(environment); index-- > 0;) {
    if (std::string_view(environment[index]).starts_with(prefix)) return index;
  }
  return count(environment);
}

// After a change of user or namespace the library may be unreachable, and the loader would print an error. A
// nested MapReduce job keeps its own log.
bool can_pass_on(const LogHeader& log, Words environment) {
  return ::getuid() == ::geteuid() && ::getgid() == ::getegid() &&
         NEXT(access)(log.library_path, R_OK) == 0 && find(environment, kLogVariable) == count(environment);
}

// Calls `start` with the environment for the program at `path`, which is null if it is not known. `start`
// returns nonzero if the program did not start.
int launch(const char* path, Words arguments, Words environment, auto start) {
  LogHeader* const log = active_log();
  if (log == nullptr) return start(environment);
  record_expected_libraries();
  const int saved_errno = errno;
  if (path != nullptr && record_program(path, *log) && can_pass_on(*log, environment)) {
    const std::size_t size = count(environment);
    const std::size_t place = find(environment, kPreload);
    const char* const before = place < size ? environment[place] : kPreload.data();
    auto* const preload = static_cast<char*>(alloca(std::strlen(before) + 1 + sizeof log->library_path));
    ::stpcpy(::stpcpy(::stpcpy(preload, before), place < size ? ":" : ""), log->library_path);
    auto* const variable = static_cast<char*>(alloca(sizeof kLogVariable + sizeof log->log_path));
    ::stpcpy(::stpcpy(::stpcpy(variable, kLogVariable), "="), log->log_path);
    auto** const extended = static_cast<char**>(alloca((size + 3) * sizeof(char*)));
    std::copy_n(environment, size, extended);
    extended[place] = preload;
    extended[std::max(size, place + 1)] = variable;
    extended[std::max(size, place + 1) + 1] = nullptr;
    environment = extended;
  } else {
    for (std::size_t index = 1; index < std::min(count(arguments), kMaxArguments); ++index) {
      record(Access::argument, arguments[index]);
      if (const char* equals = std::strchr(arguments[index], '=')) record(Access::argument, equals + 1);
    }
  }
  errno = saved_errno;
  ++log->unconfirmed;
  const int result = start(environment);
  if (result != 0) --log->unconfirmed;
  return result;
}

// Returns the program that execvp() would run, or null. The paths that were tried in vain are recorded too.
const char* search(const char* name, char (&found)[PATH_MAX]) {
  if (active_log() == nullptr || std::strchr(name, '/') != nullptr) return name;
  const std::size_t place = find(environ, "PATH=");
  for (const char* rest = place < count(environ) ? environ[place] + 5 : "/bin:/usr/bin";; ++rest) {
    const std::size_t size = std::strcspn(rest, ":");
    if (size + std::strlen(name) + 2 > sizeof found) return nullptr;
    ::stpcpy(::stpcpy(std::copy_n(rest, size, found), size > 0 ? "/" : ""), name);
    record(Access::probe, found);
    if (NEXT(access)(found, X_OK) == 0) return found;
    if (*(rest += size) == '\0') return nullptr;
  }
}

// Set once posix_spawn() has been told to change the directory, which changes the meaning of relative paths.
std::atomic<bool> spawns_elsewhere = false;
const char* unless_moved(const char* path) {
  return path != nullptr && *path != '/' && spawns_elsewhere ? nullptr : path;
}

// For execl() and its kin: collects the arguments, and leaves `rest` after their null.
int with_arguments(const char* first, va_list* rest, auto execute) {
  va_list copy;
  va_copy(copy, *rest);
  std::size_t size = 1;
  for (const char* word = first; word != nullptr; word = va_arg(copy, char*)) ++size;
  va_end(copy);
  auto** const arguments = static_cast<char**>(alloca(size * sizeof(char*)));
  arguments[0] = const_cast<char*>(first);
  for (std::size_t index = 1; index < size; ++index) arguments[index] = va_arg(*rest, char*);
  return execute(arguments);
}

// system() and popen() take no environment, so their shell is told to start another that has the library.
auto through_shell(const char* command, auto run) {
  LogHeader* const log = active_log();
  if (log == nullptr || command == nullptr) return run(command);
  ++log->unconfirmed;
  const std::size_t size = std::strlen(command);
  if (size > kLongestShellCommand || !record_program("/bin/sh", *log) || !can_pass_on(*log, environ))
    return run(command);
  constexpr std::size_t kOwnWords = 128 + sizeof log->library_path + sizeof log->log_path;
  auto* const line = static_cast<char*>(alloca(kOwnWords + 4 * size));
  char* end =
      line + std::snprintf(line, kOwnWords, "LD_PRELOAD=${LD_PRELOAD+$LD_PRELOAD:}%s %s=%s exec /bin/sh -c '",
                           log->library_path, kLogVariable, log->log_path);
  for (const char byte : std::string_view(command, size))
    end = byte == '\'' ? ::stpcpy(end, "'\\''") : std::fill_n(end, 1, byte);
  ::stpcpy(end, "' sh");
  return run(line);
}

}  // namespace

WRAP(int, execve, const char* path, Words arguments, Words environment) {
  return launch(path, arguments, environment,
                [&](Words with) { return NEXT(execve)(path, arguments, with); });
}

WRAP(int, execvpe, const char* name, Words arguments, Words environment) {
  char found[PATH_MAX];
  return launch(search(name, found), arguments, environment,
                [&](Words with) { return NEXT(execvpe)(name, arguments, with); });
}

WRAP(int, fexecve, int fd, Words arguments, Words environment) {
  return launch(nullptr, arguments, environment,
                [&](Words with) { return NEXT(fexecve)(fd, arguments, with); });
}

WRAP(int, execveat, int at, const char* path, Words arguments, Words environment, int flags) {
  return launch(nullptr, arguments, environment,
                [&](Words with) { return NEXT(execveat)(at, path, arguments, with, flags); });
}

WRAP(int, execv, const char* path, Words arguments) { return wrap_execve(path, arguments, environ); }
WRAP(int, execvp, const char* name, Words arguments) { return wrap_execvpe(name, arguments, environ); }

#define WRAP_LIST(name, call)                                                               \
  WRAP(int, name, const char* path, const char* first, ...) {                               \
    va_list rest;                                                                           \
    va_start(rest, first);                                                                  \
    const int result = with_arguments(first, &rest, [&](Words arguments) { return call; }); \
    va_end(rest);                                                                           \
    return result;                                                                          \
  }
WRAP_LIST(execl, wrap_execv(path, arguments))
WRAP_LIST(execlp, wrap_execvp(path, arguments))
WRAP_LIST(execle, wrap_execve(path, arguments, va_arg(rest, Words)))

using Actions = posix_spawn_file_actions_t;

WRAP(int, posix_spawn, pid_t* pid, const char* path, const Actions* actions,
     const posix_spawnattr_t* attributes, Words arguments, Words environment) {
  return launch(unless_moved(path), arguments, environment, [&](Words with) {
    return NEXT(posix_spawn)(pid, path, actions, attributes, arguments, with);
  });
}

WRAP(int, posix_spawnp, pid_t* pid, const char* name, const Actions* actions,
     const posix_spawnattr_t* attributes, Words arguments, Words environment) {
  char found[PATH_MAX];
  return launch(unless_moved(search(name, found)), arguments, environment, [&](Words with) {
    return NEXT(posix_spawnp)(pid, name, actions, attributes, arguments, with);
  });
}

WRAP(int, posix_spawn_file_actions_addopen, Actions* actions, int fd, const char* path, int flags,
     mode_t mode) {
  unless_moved(path) != nullptr ? record_open(fd, flags, path) : record_unseen();
  return NEXT(posix_spawn_file_actions_addopen)(actions, fd, path, flags, mode);
}

WRAP(int, posix_spawn_file_actions_addchdir_np, Actions* actions, const char* path) {
  spawns_elsewhere = true;
  return NEXT(posix_spawn_file_actions_addchdir_np)(actions, path);
}

WRAP(int, posix_spawn_file_actions_addfchdir_np, Actions* actions, int fd) {
  spawns_elsewhere = true;
  return NEXT(posix_spawn_file_actions_addfchdir_np)(actions, fd);
}

WRAP(int, system, const char* command) { return through_shell(command, NEXT(system)); }

WRAP(FILE*, popen, const char* command, const char* mode) {
  return through_shell(command, [&](const char* line) { return NEXT(popen)(line, mode); });
}

}  // namespace millrace::preload
