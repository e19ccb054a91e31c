#include "sys/process/supervisor/orphans.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <mutex>
#include <set>
#include <thread>

#include "sys/error.hpp"
#include "sys/process/supervisor/tree.hpp"

namespace millrace::sys::supervision {
namespace {

using namespace std::chrono_literals;

std::mutex children_mutex;
std::set<pid_t> known_children;

// Returns true for a zombie too, without reaping it.
bool has_child(idtype_t kind, pid_t pid) {
  siginfo_t unused{};
  return ::waitid(kind, static_cast<id_t>(pid), &unused, WEXITED | WNOHANG | WNOWAIT) == 0;
}

// The pid of a reaped child can be reused, possibly by an orphan.
void forget_collected_children() {
  std::erase_if(known_children, [](pid_t pid) { return !has_child(P_PID, pid); });
}

// Returns whether it found any orphan.
bool signal_orphans() {
  const std::lock_guard guard(children_mutex);
  forget_collected_children();
  const pid_t self = ::getpid();
  const std::vector<Process> tree = process_tree(self, known_children);
  for (const Process& process : tree) {
    if (process.pid == self) continue;
    ::kill(process.pid, SIGKILL);
    if (process.parent == self) ::waitpid(process.pid, nullptr, WNOHANG);
  }
  return tree.size() > 1;
}

}  // namespace

pid_t start_own_child(const std::function<pid_t()>& start) {
  const std::lock_guard guard(children_mutex);
  const pid_t pid = start();
  if (pid <= 0) return pid;
  // Each check is a system call, so it is made only when the set has doubled.
  static std::size_t check_at = 64;
  if (known_children.size() >= check_at) {
    forget_collected_children();
    check_at = 2 * known_children.size() + 64;
  }
  known_children.insert(pid);
  return pid;
}

void adopt_orphans() {
  static std::once_flag once;
  std::call_once(once, [] {
    if (::prctl(PR_SET_CHILD_SUBREAPER, 1) != 0) fail_errno("become a subreaper");
    // A shell that started this program with exec has left it children, such as the reader of > >(gzip).
    spare_present_children();
  });
}

void spare_present_children() {
  if (!has_child(P_ALL, 0)) return;
  const std::lock_guard guard(children_mutex);
  const pid_t self = ::getpid();
  for (const Process& process : process_tree(self)) {
    if (process.parent == self) known_children.insert(process.pid);
  }
}

// A process that changes its parent while /proc is read can be missed, so two searches must find nothing.
void kill_orphans() {
  Duration pause = 500us;
  for (int empty_searches = 0; empty_searches < 2;) {
    empty_searches = signal_orphans() ? 0 : empty_searches + 1;
    if (empty_searches > 0) continue;
    std::this_thread::sleep_for(pause);
    pause = std::min<Duration>(2 * pause, 1s);
  }
}

}  // namespace millrace::sys::supervision
