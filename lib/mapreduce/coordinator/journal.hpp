#pragma once

#include <array>
#include <map>

#include "launch/message.hpp"
#include "mapreduce/dependencies/dependency.hpp"
#include "mapreduce/planning/task_plan.hpp"
#include "sys/io/fd.hpp"

// The journal is the line "millrace mapreduce journal 2", and then entries: eight bytes of XXH3 of the rest,
// four of the body's size, one of type, and the body. The first entry is the plan. An entry is written only
// after the file that it names is synced, so any leading part of a journal is true, and reading stops at the
// first entry that is cut off, damaged, or at odds with those before it.
//
// A body is its entry's fields by position, and then a map of named fields, which format 1 did not have.
// Anything new goes into that map. A reader skips the names that it does not know.
namespace millrace::mapreduce {

inline std::string_view name_of(Phase phase) { return phase == Phase::map ? "map" : "reduce"; }

// The name of an attempt's file, such as map-7.30e6d0a4.
std::string name_of_file(TaskId task, std::uint64_t serial);

// The result in the output directory. It outlasts the plan that made it, until another takes its place.
struct ResultRecord {
  struct File {
    std::uint64_t size = 0;
    std::uint64_t checksum = 0;
    void fields(auto& each) { each(size, checksum); }
  };

  static constexpr std::uint8_t kType = 6;
  std::string identity;
  std::optional<std::vector<File>> files{};  // Nothing if they are not known.
  bool is_moving = false;                    // Its files are on their way into the directory.
  void fields(auto& each) { each(identity, files, is_moving); }
};

// What is known of a job.
struct JobState {
  TaskPlan plan;
  std::array<std::vector<std::optional<TaskResult>>, 2> results;
  std::optional<std::vector<std::string>> bounds;  // Of the ranges, once chosen.
  std::vector<Dependency> dependencies;            // Each once, since tasks share most of theirs.
  bool published = false;
  std::optional<ResultRecord> result;

  explicit JobState(TaskPlan its_plan);
  auto& of(Phase phase) { return results[static_cast<std::size_t>(phase)]; }
  const auto& of(Phase phase) const { return results[static_cast<std::size_t>(phase)]; }
  std::optional<TaskResult>& of(TaskId task) { return of(task.phase).at(task.index); }

  std::vector<TaskId> finished_tasks() const;

  // The phase whose files are the result.
  Phase last_phase() const { return plan.reduces == 0 ? Phase::map : Phase::reduce; }
};

// Nothing if the file is missing or has no plan. Refuses a newer version.
std::optional<JobState> read_journal(const std::string& path);

// A history, and the file in which its changes are kept.
class Journal {
 public:
  // Replaces the file. With an empty path, nothing is written.
  Journal(std::string path, JobState state);

  const JobState& state() const { return state_; }

  void record(TaskId task, TaskResult result, const std::vector<Dependency>& dependencies = {});
  void revoke(TaskId task);
  void record_bounds(std::vector<std::string> bounds);

  // Entries survive kill -9 at once, and a power loss after this.
  void sync();

  // Before the result's files are moved, and after. The second leaves only the plan and the result.
  void record_publishing();
  void record_published();

 private:
  void append(const std::string& entry);
  std::uint32_t index_of(const Dependency& dependency);

  std::string path_;
  JobState state_;
  std::map<Dependency, std::uint32_t> indexes_;
  sys::UniqueFd file_;
  bool unsynced_ = false;
};

}  // namespace millrace::mapreduce
