#include "mapreduce/coordinator/dependency_watcher.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <csignal>

#include "sys/io/directory.hpp"
#include "sys/io/fd.hpp"

namespace millrace::mapreduce {
namespace {

using Kind = Dependency::Kind;

// The kernel refuses a read lease on a file that is open for writing. A granted lease ends when we close the
// file. A writer that arrives before then must not send us SIGIO, which would kill us.
bool is_open_for_writing(const std::string& path) {
  if (!S_ISREG(stamp_of(path).mode)) return false;
  const sys::UniqueFd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  return file && ::fcntl(file.get(), F_SETSIG, SIGURG) == 0 &&
         ::fcntl(file.get(), F_SETLEASE, F_RDLCK) != 0 && errno == EAGAIN;
}

}  // namespace

DependencyWatcher::DependencyWatcher(const Job& job, const JobState& state)
    : state_(state), versions_(job), directory_(sys::real_path(".") + "/"), started_(file_time_now()) {}

void DependencyWatcher::add(TaskId task) {
  for (const std::uint32_t id : state_.of(task.phase)[task.index]->dependencies) {
    const Dependency& each = state_.dependencies[id];
    if (each.kind == Kind::output) written_.insert(each.path);
    if (each.kind == Kind::suspected) add_suspected(task, each);
    if (each.may_vary) continue;
    const auto [is_shared, is_new] = is_shared_.try_emplace(id);
    // Another node has its own /usr and so on, so its files may always differ from ours.
    if (is_new) {
      is_shared->second =
          each.host == this_host() || (each.path + "/").starts_with(directory_) || versions_.is_current(each);
    }
    if (each.host != this_host() && each.version != kTornVersion)
      reported_[{each.host, each.kind, each.path}] = each.version;
    if (!is_new || each.kind != Kind::content) continue;
    read_.insert(each.path);
    if (stamp_of(each.path).changed >= started_)
      new_files_[static_cast<std::size_t>(task.phase)].insert(each.path);
  }
}

void DependencyWatcher::add_suspected(TaskId task, const Dependency& file) {
  SuspectedFile& suspect = suspects_[file.path];
  if (file.version != kTornVersion) {
    suspect.outlasted_a_task = true;
  } else if (!suspect.changed_during.insert(task).second) {
    suspect.changed_again = true;
  }
}

std::string DependencyWatcher::latest_version(std::uint32_t id) {
  const Dependency& each = state_.dependencies[id];
  return is_shared_.at(id) ? versions_.current(each.kind, each.path)
                           : reported_[{each.host, each.kind, each.path}];
}

bool DependencyWatcher::has_changed(std::uint32_t id) {
  const Dependency& each = state_.dependencies[id];
  const std::string latest = latest_version(id);
  if (latest == each.version) return false;
  // A log or database that is being written has no single version that all tasks could see, so it is ignored.
  if (is_open_for_writing(each.path) && !is_code(each.path)) return false;
  if (each.kind == Kind::suspected) return !suspects_.at(each.path).is_written_by_tasks();
  const bool is_own = written_.contains(each.path) && !is_code(each.path);
  if (each.kind == Kind::status)
    return !is_own && (latest.empty() != each.version.empty() || read_.contains(each.path));
  if (each.kind == Kind::link) return !is_own && !latest.empty() && !each.version.empty();
  // Tasks that start together may each replace a cache with the same content, as Python does.
  return !(is_own && each.version == kTornVersion);
}

// Whether files come and go in a directory for unrelated reasons: the working directory, a directory that
// tasks write to, or one like /tmp.
bool DependencyWatcher::is_busy(const std::string& directory) const {
  const auto written = written_.lower_bound(directory + "/");
  return directory + "/" == directory_ || (stamp_of(directory).mode & S_ISVTX) != 0 ||
         (written != written_.end() && written->starts_with(directory + "/"));
}

// Whether other tasks of the phase have read a new file in the directory, say through a wildcard, and this
// task has not.
bool DependencyWatcher::missed_new_file(TaskId task, const std::string& directory) const {
  const std::vector<std::uint32_t>& ids = state_.of(task.phase)[task.index]->dependencies;
  return std::ranges::any_of(new_files_[static_cast<std::size_t>(task.phase)], [&](const std::string& path) {
    return path.starts_with(directory + "/") && std::ranges::none_of(ids, [&](std::uint32_t id) {
             return state_.dependencies[id].path == path && state_.dependencies[id].kind != Kind::output;
           });
  });
}

std::vector<DependencyWatcher::Change> DependencyWatcher::changes() {
  std::set<std::uint32_t> changed;
  for (const auto& [id, is_shared] : is_shared_) {
    if (has_changed(id)) changed.insert(id);
  }
  std::vector<Change> changes;
  if (changed.empty()) return changes;
  for (const TaskId task : state_.finished_tasks()) {
    const std::vector<std::uint32_t>& ids = state_.of(task.phase)[task.index]->dependencies;
    const auto found = std::ranges::find_if(ids, [&](std::uint32_t id) {
      const Dependency& each = state_.dependencies[id];
      if (!changed.contains(id)) return false;
      const bool may_be_unrelated =
          each.kind == Kind::modules || (each.kind == Kind::listing && is_busy(each.path));
      return !may_be_unrelated || missed_new_file(task, each.path);
    });
    if (found != ids.end()) changes.push_back({task, state_.dependencies[*found].path});
  }
  return changes;
}

}  // namespace millrace::mapreduce
