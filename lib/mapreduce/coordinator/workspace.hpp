#pragma once

#include "mapreduce/coordinator/journal.hpp"
#include "mapreduce/planning/inputs.hpp"
#include "mapreduce/planning/job_request.hpp"

namespace millrace::mapreduce {

// Manages a job's directories, and locks them against other coordinators.
//
// The job's home directory holds the lock, the journal, and data/, where result files wait until they are
// published. The home is DIR/.millrace with -o, or a directory named after the job under --work-dir. With
// neither option it is temporary, and the destructor removes it. With both, the maps' files go under
// --work-dir.
class Workspace {
 public:
  // Refuses an output directory that holds other files, before it creates anything there.
  explicit Workspace(const JobRequest& request);
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;
  ~Workspace();

  bool resumable() const { return !temporary_; }
  const std::string& shuffle_directory() const { return shuffle_; }
  const std::string& staging_directory() const { return staging_; }
  std::string journal_path() const { return resumable() ? home_ + "/journal" : ""; }
  std::string run_lock_path() const { return resumable() ? home_ + "/run-lock" : ""; }
  std::string path_of(TaskId task, const std::string& file, const JobState& state) const;

  // Returns a new path for the copy of a stream. The destructor removes the file.
  std::string spool_path();

  // Completes a publish() that was interrupted.
  void finish_publishing(JobState& state) const;

  // Throws if publishing would replace an input or, without --force, the result of a different job.
  void require_replaceable(const std::optional<JobState>& earlier, const std::string& identity,
                           const std::vector<InputFile>& inputs) const;

  // Whether the output directory has _SUCCESS and exactly these result files, with the right checksums.
  bool holds(const ResultRecord& result) const;

  // Forgets the tasks whose files are missing or damaged, and removes the files that belong to no task.
  void reconcile(JobState& state) const;

  // Removes _SUCCESS, renames the new result files over the old ones, and writes _SUCCESS again. Exchanging
  // whole directories would be atomic, but it would move the user's other files, strand any shell in the
  // directory, and fail on a mount point or on NFS.
  void publish(const JobState& state) const;

  // These clean up after a finished job. remove_data() leaves only the record that it is finished.
  void remove_shuffle_files(const JobState& state) const;
  void remove_data();

 private:
  void refuse_foreign_files(const std::string& work_directory) const;
  void make_temporary_home(const std::string& parent);
  bool is_in_place(TaskId task, const JobState& state) const;
  bool has_file(TaskId task, const JobState& state) const;
  std::string output_path(std::size_t index) const;

  std::string output_;  // The output directory as typed, or empty for stdout.
  bool force_;
  bool temporary_ = false;
  std::string home_;
  std::string staging_;
  std::string shuffle_;
  sys::UniqueFd lock_;
  std::vector<std::string> spools_;
};

}  // namespace millrace::mapreduce
