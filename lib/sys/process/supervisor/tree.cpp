#include "sys/process/supervisor/tree.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <memory>

#include "sys/error.hpp"
#include "sys/io/fd.hpp"
#include "sys/text/text.hpp"

namespace millrace::sys::supervision {
namespace {

// Returns nothing if the process has exited meanwhile.
std::optional<Process> read_process(pid_t pid) {
  const UniqueFd file(::open(fmt::format("/proc/{}/stat", pid).c_str(), O_RDONLY | O_CLOEXEC));
  char buffer[1024];
  const ssize_t size = file ? ::read(file.get(), buffer, sizeof buffer) : 0;
  if (size <= 0) return std::nullopt;

  // The name comes second, in parentheses, and may hold any character. See proc(5) for what follows.
  const std::string_view line(buffer, static_cast<std::size_t>(size));
  const auto fields = split(line.substr(line.rfind(')') + 2), ' ');
  constexpr std::size_t kFirstTime = 11;
  constexpr std::size_t kLastTime = 14;
  if (fields.size() <= kLastTime) return std::nullopt;
  std::int64_t ticks = 0;
  for (std::size_t n = kFirstTime; n <= kLastTime; ++n)
    ticks += to_number<std::int64_t>(fields[n]).value_or(0);
  return Process{.pid = pid,
                 .parent = to_number<pid_t>(fields[1]).value_or(0),
                 .group = to_number<pid_t>(fields[2]).value_or(0),
                 .state = fields[0].front(),
                 .cpu_time = Duration(std::chrono::seconds(1)) / ::sysconf(_SC_CLK_TCK) * ticks};
}

std::vector<Process> all_processes() {
  const auto close = [](DIR* open) { ::closedir(open); };
  const std::unique_ptr<DIR, decltype(close)> directory(::opendir("/proc"));
  if (!directory) fail_errno("open /proc");
  std::vector<Process> processes;
  while (const dirent* entry = ::readdir(directory.get())) {
    const auto pid = to_number<pid_t>(entry->d_name);
    if (const auto process = pid ? read_process(*pid) : std::nullopt) processes.push_back(*process);
  }
  return processes;
}

}  // namespace

std::vector<Process> process_tree(pid_t root, const std::set<pid_t>& except) {
  std::vector<Process> processes = all_processes();
  std::ranges::sort(processes, {}, &Process::parent);
  const auto found = std::ranges::find(processes, root, &Process::pid);
  if (found == processes.end()) return {};
  std::vector<Process> tree{*found};
  // /proc is not read atomically, so a reused pid could form a cycle through the root.
  for (std::size_t next = 0; next < tree.size(); ++next) {
    for (const Process& child : std::ranges::equal_range(processes, tree[next].pid, {}, &Process::parent)) {
      if (child.pid != root && (next > 0 || !except.contains(child.pid))) tree.push_back(child);
    }
  }
  return tree;
}

}  // namespace millrace::sys::supervision
