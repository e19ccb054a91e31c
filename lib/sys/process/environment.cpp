#include "sys/process/environment.hpp"

#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>

#include "sys/text/text.hpp"

namespace millrace::sys {
namespace {

// A name that ends in * matches every variable with that prefix.
constexpr std::string_view kSessionVariables =
    // The shell and the terminal.
    "SHLVL PWD OLDPWD PS1 PS2 MAIL MOTD_SHOWN TERM COLORTERM TERM_PROGRAM* TERM_SESSION_ID TMUX TMUX_PANE "
    "STY WINDOW WINDOWID GPG_TTY GNOME_TERMINAL_* KONSOLE_* VTE_VERSION VSCODE_* "
    // The login.
    "SSH_CLIENT SSH_CONNECTION SSH_TTY SSH_AUTH_SOCK SSH_AGENT_PID SUDO_COMMAND DISPLAY WAYLAND_DISPLAY "
    "XAUTHORITY DBUS_SESSION_BUS_ADDRESS XDG_SESSION_* XDG_SEAT XDG_VTNR XDG_RUNTIME_DIR "
    // systemd and cluster schedulers.
    "INVOCATION_ID JOURNAL_STREAM SYSTEMD_EXEC_PID TRIGGER_TIMER_* MEMORY_PRESSURE_* SLURM_* SLURMD_* SRUN_* "
    "PMI_* PMIX_* PBS_* LSB_* HOSTNAME "
    // Variables that ebatch and govern set for each command.
    "PARALLEL_SEQ PARALLEL_JOBSLOT GOVERN_FENCE GOVERN_HELD";

// These variables tell an element of a job array which part of the work to do, so they always count.
constexpr std::string_view kArrayIndexes = "SLURM_ARRAY_TASK_ID PBS_ARRAYID PBS_ARRAY_INDEX LSB_JOBINDEX";

bool is_listed(std::string_view name, const std::vector<std::string_view>& list) {
  return std::ranges::any_of(list, [name](std::string_view entry) {
    return entry.ends_with('*') ? name.starts_with(entry.substr(0, entry.size() - 1)) : name == entry;
  });
}

bool mentions(std::string_view command, std::string_view name) {
  const auto continues_name = [command](std::size_t at) {
    return at < command.size() &&
           (std::isalnum(static_cast<unsigned char>(command[at])) || command[at] == '_');
  };
  for (std::size_t at = command.find(name); at != command.npos; at = command.find(name, at + 1)) {
    if ((at == 0 || !continues_name(at - 1)) && !continues_name(at + name.size())) return true;
  }
  return false;
}

}  // namespace

std::string_view environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::vector<std::string> significant_environment(std::string_view command) {
  const auto session_variables = split(kSessionVariables, ' ');
  const auto array_indexes = split(kArrayIndexes, ' ');
  std::vector<std::string> kept;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view assignment = *entry;
    const std::string_view name = assignment.substr(0, assignment.find('='));
    // A shell sets _ anew for each command, and scripts use the same word as a placeholder.
    if (name == "_") continue;
    if (!is_listed(name, session_variables) || is_listed(name, array_indexes) || mentions(command, name)) {
      kept.emplace_back(assignment);
    }
  }
  std::ranges::sort(kept);
  return kept;
}

}  // namespace millrace::sys
