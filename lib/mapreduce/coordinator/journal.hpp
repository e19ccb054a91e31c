#pragma once

#include <array>

#include "launch/message.hpp"
#include "mapreduce/coordinator/plan.hpp"
#include "sys/fd.hpp"

// The journal is the line "millrace mapreduce journal 1", and then entries: eight bytes of XXH3 of the rest,
// four of the body's size, one of type, and the body. The first entry is the plan. An entry is written only
// after the file that it names is synced, so any leading part of a journal is true, and reading stops at the
// first entry that is cut off, damaged, or at odds with those before it.
namespace millrace::mapreduce {

inline std::string_view name_of(Phase phase) { return phase == Phase::map ? "map" : "reduce"; }

// The name of an attempt's file, such as map-7.30e6d0a4.
std::string name_of_file(TaskId task, std::uint64_t serial);

// What is known of a job.
struct History {
  Plan plan;
  std::array<std::vector<std::optional<TaskResult>>, 2> results;
  std::optional<std::vector<std::string>> bounds;  // Of the ranges, once chosen.
  bool published = false;

  explicit History(Plan its_plan);
  auto& of(Phase phase) { return results[static_cast<std::size_t>(phase)]; }
  const auto& of(Phase phase) const { return results[static_cast<std::size_t>(phase)]; }
  std::optional<TaskResult>& of(TaskId task) { return of(task.phase).at(task.index); }

  // The phase whose files are the result.
  Phase last_phase() const { return plan.reduces == 0 ? Phase::map : Phase::reduce; }
};

// Nothing if the file is missing or has no plan. Refuses a newer version.
std::optional<History> read_journal(const std::string& path);

// A history, and the file in which its changes are kept.
class Journal {
 public:
  // Replaces the file. With an empty path, nothing is written.
  Journal(std::string path, History history);

  const History& history() const { return history_; }

  // Nothing in place of a result revokes the task's.
  void record(TaskId task, std::optional<TaskResult> result);
  void record_bounds(std::vector<std::string> bounds);

  // Entries survive kill -9 at once, and a power loss after this.
  void sync();

  // Leaves only the plan, and that its result is in place.
  void record_published();

 private:
  void append(const launch::Message& entry);

  std::string path_;
  History history_;
  sys::UniqueFd file_;
  bool unsynced_ = false;
};

}  // namespace millrace::mapreduce
