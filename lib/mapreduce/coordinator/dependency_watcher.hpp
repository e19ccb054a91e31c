#pragma once

#include <array>
#include <map>
#include <set>
#include <tuple>

#include "mapreduce/coordinator/journal.hpp"
#include "mapreduce/dependencies/versions.hpp"

namespace millrace::mapreduce {

// Finds the finished tasks that used a file which has changed since, while the job runs.
//
// It is more lenient than the check before a job resumes. A directory that a job lists is often the one
// where people work, and commands look at logs and locks that other tasks write. Running tasks again for
// those would never end.
class DependencyWatcher {
 public:
  struct Change {
    TaskId task;
    std::string path;
  };

  DependencyWatcher(const Job& job, const JobState& state);

  // For each task, once it is in the history.
  void add(TaskId task);

  std::vector<Change> changes();

 private:
  // A file that tasks which we cannot watch may read or write. We take it for their own log or cache if it
  // changes during every one of them, or once more when the same one runs again.
  struct SuspectedFile {
    std::set<TaskId> changed_during;
    bool changed_again = false;
    bool outlasted_a_task = false;

    bool is_written_by_tasks() const { return changed_again || !outlasted_a_task; }
  };

  void add_suspected(TaskId task, const Dependency& file);
  std::string latest_version(std::uint32_t id);
  bool has_changed(std::uint32_t id);
  bool is_busy(const std::string& directory) const;
  bool missed_new_file(TaskId task, const std::string& directory) const;

  const JobState& state_;
  VersionResolver versions_;
  std::string directory_;
  std::int64_t started_;                     // As a file's time.
  std::map<std::uint32_t, bool> is_shared_;  // By dependency: we see the same file as its worker.
  std::map<std::tuple<std::string, Dependency::Kind, std::string>, std::string> reported_;  // By host.
  std::set<std::string> read_;
  std::set<std::string> written_;
  std::map<std::string, SuspectedFile> suspects_;
  std::array<std::set<std::string>, 2> new_files_;  // That each phase has read, and that came during the run.
};

}  // namespace millrace::mapreduce
