#include "mapreduce/coordinator/workspace.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "mapreduce/coordinator/interrupts.hpp"
#include "mapreduce/planning/identity.hpp"
#include "mapreduce/planning/identity_v1.hpp"
#include "mapreduce/run_lock.hpp"
#include "sys/error.hpp"
#include "sys/io/atomic_file.hpp"
#include "sys/io/directory.hpp"
#include "sys/io/files.hpp"
#include "sys/process/host.hpp"
#include "sys/time/clock.hpp"
#include "sys/time/keep_trying.hpp"

namespace millrace::mapreduce {
namespace {

constexpr std::string_view kTemporaryPrefix = ".millrace-mr-";

bool is_result_name(std::string_view name) {
  return name == ResultDirectory::kSuccess || ResultDirectory::is_output_name(name);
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

// A job that was begun with version 1 of the journal has a differently named home.
std::string home_within(const std::string& work_directory, const JobRequest& request) {
  const std::string prefix = sys::real_path(work_directory) + "/.millrace-";
  const std::string earlier = prefix + v1::name_of_job(request);
  return sys::exists(earlier) ? earlier : prefix + name_of_job(request);
}

}  // namespace

Workspace::Workspace(const JobRequest& request)
    : output_(request.output_directory),
      result_(output_),
      force_(request.force),
      keeps_tasks_(request.keeps_tasks()) {
  const std::string& work = request.work_directory;
  if (!output_.empty() && !force_ && sys::exists(output_)) refuse_foreign_files(work, request.bad_rows_file);
  if (!work.empty()) sys::make_directories(work);
  if (output_.empty() && work.empty()) {
    // The current directory is the one place that launched workers are known to share.
    make_temporary_home(request.worker_options.launchers.empty() ? sys::spill_directory() : ".");
  } else {
    if (!output_.empty()) sys::make_directories(output_);
    home_ = output_.empty() ? home_within(work, request) : sys::real_path(output_) + "/.millrace";
    sys::make_directories(home_, 0700);
    lock_ = sys::open_file(home_ + "/lock", O_RDWR | O_CREAT, 0600);
    // A coordinator that is killed while it starts a worker leaves its lock with that child for a moment.
    if (!sys::keep_trying(std::chrono::seconds(1), [this] { return take_lock(lock_, home_); })) {
      sys::fail("another mr-coord is using {}: wait for it, or choose another directory",
                output_.empty() ? work : output_);
    }
    if (request.job.has_users_code()) await_earlier_run(run_lock_path(), request.lease, interrupts());
    if (!output_.empty()) result_.resolve_links();
  }
  staging_ = shuffle_ = scratch_ = home_ + "/data";
  if (temporary_) {
    if (::mkdir(staging_.c_str(), 0700) != 0) sys::fail_errno("create directory {}", staging_);
    return;
  }
  if (!output_.empty() && !work.empty()) {
    scratch_ =
        fmt::format("{}/.millrace-{:016x}", sys::real_path(work), XXH3_64bits(home_.data(), home_.size()));
    if (!keeps_tasks_) shuffle_ = scratch_;
  }
  for (const std::string& directory : {staging_, scratch_}) sys::make_directories(directory, 0700);
}

Workspace::~Workspace() {
  if (temporary_) sys::discard_tree(home_);
  for (const std::string& path : spools_) ::unlink(path.c_str());
  for (const std::string& directory : {staging_, scratch_}) ::rmdir(directory.c_str());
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

void Workspace::refuse_foreign_files(const std::string& work_directory,
                                     const std::string& bad_rows_file) const {
  const std::string work = sys::exists(work_directory) ? sys::real_path(work_directory) + "/" : "";
  const bool ours = sys::exists(output_ + "/.millrace/journal");
  for (const std::string& name : sys::list_directory(output_)) {
    struct stat status{};
    if (name.starts_with('.') || (ours && is_result_name(name))) continue;
    if (::lstat((output_ + "/" + name).c_str(), &status) != 0 || S_ISSOCK(status.st_mode)) continue;
    std::error_code absent;
    if (std::filesystem::equivalent(output_ + "/" + name, bad_rows_file, absent)) continue;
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

std::string Workspace::spool_path() {
  return spools_.emplace_back(fmt::format("{}/stream-{:016x}", scratch_, sys::random_bits()));
}

void Workspace::finish_publishing(JobState& state) const {
  if (output_.empty() || !state.result || !std::exchange(state.result->is_moving, false)) return;
  if (!state.result->files) return;
  const std::vector<ResultRecord::File>& files = *state.result->files;
  for (std::size_t index = 0; index < files.size(); ++index) {
    if (files[index].staged_name.empty() || !has_result_file(index, files[index])) return;
  }
  publish(files);
}

void Workspace::require_replaceable(const std::optional<JobState>& earlier, const std::string& identity,
                                    const std::vector<ListedInput>& inputs) const {
  if (output_.empty()) return;
  const std::string directory = sys::parent_directory(home_) + "/";
  for (const ListedInput& listed : inputs) {
    const InputFile& input = listed.input;
    if (input.path.starts_with(directory) &&
        ResultDirectory::is_output_name(input.path.substr(directory.size()))) {
      sys::fail("{} is an input, and the result would replace it: give -o another directory", input.name);
    }
  }
  const ResultRecord* const result = earlier && earlier->result ? &*earlier->result : nullptr;
  if (force_ || (result && has_same_stages(result->identity, identity))) return;
  // The files may be this job's own half-published result, if a damaged journal has lost the entry that says
  // so.
  const bool succeeded = result_.has_success();
  if (!result && !succeeded && earlier && has_same_stages(earlier->plan.identity, identity)) return;
  if (std::ranges::none_of(sys::list_directory(output_), is_result_name)) return;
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
  return !output_.empty() && result.files && result_.holds(*result.files);
}

// An earlier run may have published the file, even if it was killed before it had published all.
bool Workspace::is_in_place(std::size_t index, const ResultRecord::File& file) const {
  return !output_.empty() && !sys::exists(staging_ + "/" + file.staged_name) &&
         has_content(result_.output_path(index), file);
}

bool Workspace::has_result_file(std::size_t index, const ResultRecord::File& file) const {
  return has_content(staging_ + "/" + file.staged_name, file) || is_in_place(index, file);
}

// A map's file is verified when a reduce reads it. Nothing reads a result file again, so it is verified here.
bool Workspace::has_file(TaskId task, const JobState& state) const {
  const TaskResult& result = *state.of(task.phase)[task.index];
  if (task.phase == state.last_phase())
    return has_result_file(task.index, {result.size, result.checksum, result.file});
  const std::string path = path_of(task, result.file, state);
  // Before maps were kept, an unfinished job had all of them under --work-dir.
  std::error_code absent;
  if (shuffle_ != scratch_) std::filesystem::copy_file(scratch_ + "/" + result.file, path, absent);
  return has_size(path, result.size);
}

void Workspace::drop_lost_tasks(JobState& state) const {
  const auto check = [&](Phase phase) {
    for (TaskId task{phase, 0}; task.index < state.of(phase).size(); ++task.index) {
      if (state.of(task) && !has_file(task, state)) state.of(task).reset();
    }
    return std::count(state.of(phase).begin(), state.of(phase).end(), std::nullopt) == 0;
  };
  // A map that runs again may give different output, so the reduces that read its old output are dropped.
  if (check(Phase::map)) {
    check(Phase::reduce);
  } else {
    state.of(Phase::reduce).assign(state.plan.reduces, std::nullopt);
  }
}

void Workspace::remove_unused_files(const JobState& state) const {
  std::set<std::string> used(spools_.begin(), spools_.end());
  for (const TaskId task : state.finished_tasks())
    used.insert(path_of(task, state.of(task.phase)[task.index]->file, state));
  for (const std::string& directory : std::set{staging_, scratch_}) {
    for (const std::string& name : sys::list_directory(directory)) {
      if (!used.contains(directory + "/" + name)) sys::remove_file(directory + "/" + name);
    }
  }
  for (const std::string& name : sys::list_directory(home_)) {
    if (sys::AtomicFile::is_draft(name)) sys::remove_file(home_ + "/" + name);
  }
}

bool Workspace::stage_again(TaskId task, const JobState& state) const {
  const std::string path = path_of(task, state.of(task.phase)[task.index]->file, state);
  return sys::exists(path) || ::link(result_.output_path(task.index).c_str(), path.c_str()) == 0;
}

void Workspace::publish(const std::vector<ResultRecord::File>& files) const {
  std::vector<std::string> staged;
  for (const ResultRecord::File& file : files) {
    const std::string path = staging_ + "/" + file.staged_name;
    staged.push_back(is_in_place(staged.size(), file) ? "" : path);
    if (!staged.back().empty() && !sys::exists(path)) sys::fail("{} is missing: run the job again", path);
  }
  result_.publish(staged);
}

void Workspace::remove_shuffle_files(const JobState& state) const {
  if (state.last_phase() == Phase::map) return;
  for (const auto& result : state.of(Phase::map)) sys::remove_file(shuffle_ + "/" + result->file);
}

void Workspace::remove_data(const JobState& state) {
  if (resumable()) sys::remove_file(run_lock_path());
  if (keeps_tasks_) return remove_unused_files(state);
  sys::discard_tree(scratch_);
  sys::discard_tree(output_.empty() ? home_ : staging_);
}

}  // namespace millrace::mapreduce
