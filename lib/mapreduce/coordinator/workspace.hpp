#pragma once

#include "mapreduce/coordinator/journal.hpp"
#include "mapreduce/planning/inputs.hpp"
#include "mapreduce/planning/job_request.hpp"

namespace millrace::mapreduce {

// The directories of a job, which one coordinator holds at a time.
//
// Its home has the lock, the journal, and data/ for the result's files until they are published. The home
// is DIR/.millrace with -o, a directory named after the job under --work-dir, and otherwise a temporary one
// that goes with this object. With both options, the maps' files go under --work-dir.
class Workspace {
 public:
  // Refuses an output directory with foreign files before it creates anything there.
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

  // A new name for the copy of a stream, which goes with this object.
  std::string spool_path();

  // Completes a publish() that was interrupted.
  void finish_publishing(JobState& state) const;

  // Refuses to replace an input, or without --force a result of other stages.
  void require_replaceable(const std::optional<JobState>& earlier, const std::string& identity,
                           const std::vector<InputFile>& inputs) const;

  // Whether the output directory has just these files, byte for byte, and _SUCCESS.
  bool holds(const ResultRecord& result) const;

  // Forgets the tasks whose files are gone or damaged, and removes the files that no task has.
  void reconcile(JobState& state) const;

  // Removes _SUCCESS, renames the result's files over those of the last, and then writes _SUCCESS again.
  // Exchanging whole directories would take one step, but would move the user's other files and any shell
  // that is in there, and fails for a mount point and on NFS.
  void publish(const JobState& state) const;

  // For a job that is done. The second leaves only what tells that it is.
  void remove_shuffle_files(const JobState& state) const;
  void remove_data();

 private:
  void refuse_foreign_files(const std::string& work_directory) const;
  void make_temporary_home(const std::string& parent);
  bool is_in_place(TaskId task, const JobState& state) const;
  bool has_file(TaskId task, const JobState& state) const;
  std::string output_path(std::size_t index) const;

  std::string output_;  // As typed, and empty for stdout.
  bool force_;
  bool temporary_ = false;
  std::string home_;
  std::string staging_;
  std::string shuffle_;
  sys::UniqueFd lock_;
  std::vector<std::string> spools_;
};

}  // namespace millrace::mapreduce
