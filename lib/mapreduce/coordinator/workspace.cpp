#include "mapreduce/coordinator/workspace.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <set>

#include "mapreduce/checksum.hpp"
#include "mapreduce/coordinator/identity.hpp"
#include "mapreduce/coordinator/interrupts.hpp"
#include "sys/atomic_file.hpp"
#include "sys/directory.hpp"
#include "sys/error.hpp"
#include "sys/files.hpp"
#include "sys/host.hpp"
#include "sys/text.hpp"

namespace millrace::mapreduce {
namespace {

constexpr std::string_view kSuccess = "_SUCCESS";
constexpr std::string_view kOutputPrefix = "mr-out-";
constexpr std::string_view kTemporaryPrefix = ".millrace-mr-";

bool is_output_name(std::string_view name) {
  return name.starts_with(kOutputPrefix) && sys::to_number<std::uint32_t>(name.substr(kOutputPrefix.size()));
}

// False if another process holds the lock. A file that was removed meanwhile locks nothing.
bool take_lock(const sys::UniqueFd& file, const std::string& path) {
  struct stat status{};
  return sys::try_lock(file.get(), path) && ::fstat(file.get(), &status) == 0 && status.st_nlink > 0;
}

// Removes the temporary homes of our own coordinators that were killed.
void sweep(const std::string& parent) {
  if (::access(parent.c_str(), R_OK) != 0) return;
  for (const std::string& name : sys::list_directory(parent)) {
    const std::string home = parent + "/" + name;
    struct stat status{};
    if (!name.starts_with(kTemporaryPrefix) || ::lstat(home.c_str(), &status) != 0) continue;
    if (!S_ISDIR(status.st_mode) || status.st_uid != ::geteuid()) continue;
    const sys::UniqueFd lock(::open((home + "/lock").c_str(), O_RDWR | O_CLOEXEC));
    if (lock && take_lock(lock, home)) sys::discard_tree(home);
  }
}

std::uint64_t checksum_of_file(const std::string& path) {
  const sys::UniqueFd file = sys::open_file(path, O_RDONLY);
  std::string block(256 << 10, '\0');
  Checksum checksum;
  while (const std::size_t got = sys::read_some(file.get(), block, path)) {
    checksum.add({block.data(), got});
    interrupts().advance();
  }
  return checksum.value();
}

}  // namespace

Workspace::Workspace(const Request& request) : output_(request.output_directory), force_(request.force) {
  const std::string& work = request.work_directory;
  if (!output_.empty() && !force_ && sys::exists(output_)) refuse_foreign_files(work);
  if (!work.empty()) sys::make_directories(work);
  if (output_.empty() && work.empty()) {
    // The current directory is the one place that launched workers are known to share.
    make_temporary_home(request.staffing.launchers.empty() ? sys::spill_directory() : ".");
  } else {
    if (!output_.empty()) sys::make_directories(output_);
    home_ = output_.empty() ? sys::real_path(work) + "/.millrace-" + name_of_job(request)
                            : sys::real_path(output_) + "/.millrace";
    sys::make_directories(home_, 0700);
    lock_ = sys::open_file(home_ + "/lock", O_RDWR | O_CREAT, 0600);
    if (!take_lock(lock_, home_)) {
      sys::fail("another mr-coord is using {}: wait for it, or choose another directory",
                output_.empty() ? work : output_);
    }
  }
  staging_ = shuffle_ = home_ + "/data";
  if (temporary_) {
    if (::mkdir(staging_.c_str(), 0700) != 0) sys::fail_errno("create directory {}", staging_);
    return;
  }
  if (!output_.empty() && !work.empty()) {
    shuffle_ =
        fmt::format("{}/.millrace-{:016x}", sys::real_path(work), XXH3_64bits(home_.data(), home_.size()));
  }
  for (const std::string& directory : {staging_, shuffle_}) sys::make_directories(directory, 0700);
}

Workspace::~Workspace() {
  if (temporary_) sys::discard_tree(home_);
  for (const std::string& path : spools_) ::unlink(path.c_str());
  for (const std::string& directory : {staging_, shuffle_}) ::rmdir(directory.c_str());
}

// The lock gets its name only once it is held, so a sweep never takes a new home for an abandoned one.
void Workspace::make_temporary_home(const std::string& parent) {
  home_ = fmt::format("{}/{}XXXXXX", parent, kTemporaryPrefix);
  if (::mkdtemp(home_.data()) == nullptr) sys::fail_errno("create a temporary directory in {}", parent);
  home_ = sys::real_path(home_);
  temporary_ = true;
  sweep(parent);
  lock_ = sys::open_file(home_ + "/new-lock", O_RDWR | O_CREAT, 0600);
  if (take_lock(lock_, home_)) sys::rename_file(home_ + "/new-lock", home_ + "/lock");
}

void Workspace::refuse_foreign_files(const std::string& work_directory) const {
  const std::string work = sys::exists(work_directory) ? sys::real_path(work_directory) + "/" : "";
  const bool ours = sys::exists(output_ + "/.millrace/journal");
  for (const std::string& name : sys::list_directory(output_)) {
    struct stat status{};
    if (name.starts_with('.') || (ours && (name == kSuccess || is_output_name(name)))) continue;
    if (::lstat((output_ + "/" + name).c_str(), &status) != 0 || S_ISSOCK(status.st_mode)) continue;
    if (work.starts_with(fmt::format("{}/{}/", sys::real_path(output_), name))) continue;
    sys::fail(
        "{} holds other files, such as {}: choose an empty directory, or use --force to replace only "
        "mr-out-N and _SUCCESS",
        output_, name);
  }
}

std::string Workspace::path_of(TaskId task, const std::string& file, const History& history) const {
  return (task.phase == history.last_phase() ? staging_ : shuffle_) + "/" + file;
}

std::string Workspace::output_path(std::size_t index) const {
  return fmt::format("{}/{}{}", output_, kOutputPrefix, index);
}

std::string Workspace::spool_path() {
  return spools_.emplace_back(fmt::format("{}/stream-{:016x}", shuffle_, sys::random_bits()));
}

bool Workspace::has_result(const std::optional<History>& earlier, const std::string& identity) const {
  if (output_.empty() || force_) return false;
  const std::vector<std::string> names = sys::list_directory(output_);
  const bool succeeded = std::count(names.begin(), names.end(), kSuccess) > 0;
  const auto outputs = static_cast<std::size_t>(std::count_if(names.begin(), names.end(), is_output_name));
  if (earlier && earlier->plan.identity == identity) {
    return succeeded && outputs == earlier->of(earlier->last_phase()).size();
  }
  if (succeeded || (outputs > 0 && (!earlier || earlier->published))) {
    sys::fail(
        "{} holds the result of another job, or of this one before its inputs or scripts changed: use "
        "--force to replace it",
        output_);
  }
  return false;
}

void Workspace::withdraw_result(const std::vector<Input>& inputs) const {
  if (output_.empty()) return;
  const std::string directory = sys::parent_directory(home_) + "/";
  for (const Input& input : inputs) {
    if (input.path.starts_with(directory) && is_output_name(input.path.substr(directory.size()))) {
      sys::fail("{} is an input, and the result would replace it: give -o another directory", input.name);
    }
  }
  if (sys::remove_file(fmt::format("{}/{}", output_, kSuccess))) sys::sync_directory(output_);
  for (const std::string& name : sys::list_directory(output_)) {
    if (is_output_name(name) || sys::AtomicFile::is_draft(name)) sys::remove_file(output_ + "/" + name);
  }
}

// A map's file is checked as it is read. A file of the result will not be read again, so it is checked here.
bool Workspace::has_file(TaskId task, const History& history) const {
  const TaskResult& result = *history.of(task.phase)[task.index];
  const std::string path = path_of(task, result.file, history);
  const bool is_final = task.phase == history.last_phase();
  if (is_final && !output_.empty() && !sys::exists(path) && sys::exists(output_path(task.index)) &&
      !sys::exists(fmt::format("{}/{}", output_, kSuccess))) {
    sys::rename_file(output_path(task.index), path);  // The run before was killed while it published.
  }
  struct stat status{};
  return ::stat(path.c_str(), &status) == 0 && static_cast<std::uint64_t>(status.st_size) == result.size &&
         (!is_final || checksum_of_file(path) == result.checksum);
}

void Workspace::reconcile(History& history) const {
  std::set<std::string> kept(spools_.begin(), spools_.end());
  const auto check = [&](Phase phase) {
    for (TaskId task{phase, 0}; task.index < history.of(phase).size(); ++task.index) {
      if (history.of(task) && !has_file(task, history)) history.of(task).reset();
      if (history.of(task)) kept.insert(path_of(task, history.of(task)->file, history));
    }
    return std::count(history.of(phase).begin(), history.of(phase).end(), std::nullopt) == 0;
  };
  // A map that runs again may give other output, which no reduce may mix with the old.
  if (check(Phase::map)) {
    check(Phase::reduce);
  } else {
    history.of(Phase::reduce).assign(history.plan.reduces, std::nullopt);
  }
  for (const std::string& directory : {staging_, shuffle_}) {
    for (const std::string& name : sys::list_directory(directory)) {
      if (!kept.contains(directory + "/" + name)) sys::remove_file(directory + "/" + name);
    }
  }
}

void Workspace::publish(const History& history) const {
  const auto& results = history.of(history.last_phase());
  for (std::size_t i = 0; i < results.size(); ++i)
    sys::rename_file(staging_ + "/" + results[i]->file, output_path(i));
  sys::sync_directory(output_);
  sys::AtomicFile(fmt::format("{}/{}", output_, kSuccess)).commit();
}

void Workspace::remove_shuffle_files(const History& history) const {
  if (history.last_phase() == Phase::map) return;
  for (const auto& result : history.of(Phase::map)) sys::remove_file(shuffle_ + "/" + result->file);
}

void Workspace::remove_data() {
  sys::discard_tree(shuffle_);
  sys::discard_tree(output_.empty() ? home_ : staging_);
}

}  // namespace millrace::mapreduce
