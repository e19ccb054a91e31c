#include "mapreduce/coordinator/workspace.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <set>

#include "mapreduce/checksum.hpp"
#include "mapreduce/coordinator/interrupts.hpp"
#include "mapreduce/planning/identity.hpp"
#include "mapreduce/planning/identity_v1.hpp"
#include "mapreduce/run_lock.hpp"
#include "sys/error.hpp"
#include "sys/io/atomic_file.hpp"
#include "sys/io/directory.hpp"
#include "sys/io/files.hpp"
#include "sys/process/host.hpp"
#include "sys/text/text.hpp"

namespace millrace::mapreduce {
namespace {

constexpr std::string_view kSuccess = "_SUCCESS";
constexpr std::string_view kOutputPrefix = "mr-out-";
constexpr std::string_view kTemporaryPrefix = ".millrace-mr-";

bool is_output_name(std::string_view name) {
  return name.starts_with(kOutputPrefix) && sys::to_number<std::uint32_t>(name.substr(kOutputPrefix.size()));
}

// Returns false if another process holds the lock, or has removed the file since we opened it.
bool take_lock(const sys::UniqueFd& file, const std::string& path) {
  struct stat status{};
  return sys::try_lock(file.get(), path) && ::fstat(file.get(), &status) == 0 && status.st_nlink > 0;
}

// Removes the temporary directories that this user's killed coordinators have left.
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

bool has_size(const std::string& path, std::uint64_t size) {
  struct stat status{};
  return ::stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
         static_cast<std::uint64_t>(status.st_size) == size;
}

bool has_content(const std::string& path, ResultRecord::File file) {
  return has_size(path, file.size) && checksum_of_file(path, [] { interrupts().advance(); }) == file.checksum;
}

// A job that was begun with version 1 of the journal has a differently named home.
std::string home_within(const std::string& work_directory, const JobRequest& request) {
  const std::string prefix = sys::real_path(work_directory) + "/.millrace-";
  const std::string earlier = prefix + v1::name_of_job(request);
  return sys::exists(earlier) ? earlier : prefix + name_of_job(request);
}

}  // namespace

Workspace::Workspace(const JobRequest& request) : output_(request.output_directory), force_(request.force) {
  const std::string& work = request.work_directory;
  if (!output_.empty() && !force_ && sys::exists(output_)) refuse_foreign_files(work);
  if (!work.empty()) sys::make_directories(work);
  if (output_.empty() && work.empty()) {
    // The current directory is the one place that launched workers are known to share.
    make_temporary_home(request.worker_options.launchers.empty() ? sys::spill_directory() : ".");
  } else {
    if (!output_.empty()) sys::make_directories(output_);
    home_ = output_.empty() ? home_within(work, request) : sys::real_path(output_) + "/.millrace";
    sys::make_directories(home_, 0700);
    lock_ = sys::open_file(home_ + "/lock", O_RDWR | O_CREAT, 0600);
    if (!take_lock(lock_, home_)) {
      sys::fail("another mr-coord is using {}: wait for it, or choose another directory",
                output_.empty() ? work : output_);
    }
    if (request.job.has_users_code()) await_earlier_run(run_lock_path(), request.lease, interrupts());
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

// The lock file gets its name only once it is locked, so sweep() cannot mistake a new home for an abandoned
// one.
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

std::string Workspace::path_of(TaskId task, const std::string& file, const JobState& state) const {
  return (task.phase == state.last_phase() ? staging_ : shuffle_) + "/" + file;
}

std::string Workspace::output_path(std::size_t index) const {
  return fmt::format("{}/{}{}", output_, kOutputPrefix, index);
}

std::string Workspace::spool_path() {
  return spools_.emplace_back(fmt::format("{}/stream-{:016x}", shuffle_, sys::random_bits()));
}

void Workspace::finish_publishing(JobState& state) const {
  if (output_.empty() || !state.result || !std::exchange(state.result->is_moving, false)) return;
  const Phase phase = state.last_phase();
  for (TaskId task{phase, 0}; task.index < state.of(phase).size(); ++task.index) {
    if (!state.of(task) || !has_file(task, state)) return;
  }
  publish(state);
}

void Workspace::require_replaceable(const std::optional<JobState>& earlier, const std::string& identity,
                                    const std::vector<InputFile>& inputs) const {
  if (output_.empty()) return;
  const std::string directory = sys::parent_directory(home_) + "/";
  for (const InputFile& input : inputs) {
    if (input.path.starts_with(directory) && is_output_name(input.path.substr(directory.size()))) {
      sys::fail("{} is an input, and the result would replace it: give -o another directory", input.name);
    }
  }
  const ResultRecord* const result = earlier && earlier->result ? &*earlier->result : nullptr;
  if (force_ || (result && has_same_stages(result->identity, identity))) return;
  // The files may be this job's own half-published result, if a damaged journal has lost the entry that says
  // so.
  const bool succeeded = sys::exists(fmt::format("{}/{}", output_, kSuccess));
  if (!result && !succeeded && earlier && has_same_stages(earlier->plan.identity, identity)) return;
  const auto is_of_result = [](const std::string& name) { return name == kSuccess || is_output_name(name); };
  if (std::ranges::none_of(sys::list_directory(output_), is_of_result)) return;
  if (result && !result->files) {
    sys::fail(
        "{} holds a result of release 0.1.0, which cannot be told to be this job's once an input or a script "
        "has changed: if it is, use --force once, and otherwise choose another directory",
        output_);
  }
  sys::fail("{} holds the result of another job{}: choose another directory, or use --force to replace it",
            output_,
            result ? ", with other stages or columns" : ", or one that cannot be told to be this job's");
}

bool Workspace::holds(const ResultRecord& result) const {
  if (output_.empty() || !result.files || !sys::exists(fmt::format("{}/{}", output_, kSuccess))) return false;
  for (std::size_t index = 0; index < result.files->size(); ++index) {
    if (!has_content(output_path(index), (*result.files)[index])) return false;
  }
  return std::ranges::count_if(sys::list_directory(output_), is_output_name) == std::ssize(*result.files);
}

// A run that was killed while it published has moved some of the result's files already.
bool Workspace::is_in_place(TaskId task, const JobState& state) const {
  const TaskResult& result = *state.of(task.phase)[task.index];
  return !output_.empty() && !sys::exists(path_of(task, result.file, state)) &&
         has_content(output_path(task.index), {result.size, result.checksum});
}

// A map's file is verified when a reduce reads it. Nothing reads a result file again, so it is verified here.
bool Workspace::has_file(TaskId task, const JobState& state) const {
  const TaskResult& result = *state.of(task.phase)[task.index];
  const std::string path = path_of(task, result.file, state);
  if (task.phase != state.last_phase()) return has_size(path, result.size);
  return has_content(path, {result.size, result.checksum}) || is_in_place(task, state);
}

void Workspace::reconcile(JobState& state) const {
  std::set<std::string> kept(spools_.begin(), spools_.end());
  const auto check = [&](Phase phase) {
    for (TaskId task{phase, 0}; task.index < state.of(phase).size(); ++task.index) {
      if (state.of(task) && !has_file(task, state)) state.of(task).reset();
      if (state.of(task)) kept.insert(path_of(task, state.of(task)->file, state));
    }
    return std::count(state.of(phase).begin(), state.of(phase).end(), std::nullopt) == 0;
  };
  // A map that runs again may give different output, so the reduces that read its old output are dropped.
  if (check(Phase::map)) {
    check(Phase::reduce);
  } else {
    state.of(Phase::reduce).assign(state.plan.reduces, std::nullopt);
  }
  for (const std::string& directory : {staging_, shuffle_}) {
    for (const std::string& name : sys::list_directory(directory)) {
      if (!kept.contains(directory + "/" + name)) sys::remove_file(directory + "/" + name);
    }
  }
}

void Workspace::publish(const JobState& state) const {
  const auto& results = state.of(state.last_phase());
  // A single file is replaced atomically, so _SUCCESS can stay.
  const bool is_one_step = results.size() == 1 && sys::exists(output_path(0)) &&
                           std::ranges::count_if(sys::list_directory(output_), is_output_name) == 1;
  if (!is_one_step && sys::remove_file(fmt::format("{}/{}", output_, kSuccess))) sys::sync_directory(output_);
  std::set<std::string> published;
  for (TaskId task{state.last_phase(), 0}; task.index < results.size(); ++task.index) {
    const std::string& path = *published.insert(output_path(task.index)).first;
    if (!is_in_place(task, state)) sys::rename_file(staging_ + "/" + results[task.index]->file, path);
  }
  for (const std::string& name : sys::list_directory(output_)) {
    const std::string path = output_ + "/" + name;
    if ((is_output_name(name) && !published.contains(path)) || sys::AtomicFile::is_draft(name))
      sys::remove_file(path);
  }
  sys::sync_directory(output_);
  sys::AtomicFile(fmt::format("{}/{}", output_, kSuccess)).commit();
}

void Workspace::remove_shuffle_files(const JobState& state) const {
  if (state.last_phase() == Phase::map) return;
  for (const auto& result : state.of(Phase::map)) sys::remove_file(shuffle_ + "/" + result->file);
}

void Workspace::remove_data() {
  if (resumable()) sys::remove_file(run_lock_path());
  sys::discard_tree(shuffle_);
  sys::discard_tree(output_.empty() ? home_ : staging_);
}

}  // namespace millrace::mapreduce
