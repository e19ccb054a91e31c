#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "changes/record.hpp"
#include "sink/task_state.hpp"
#include "sys/io/fd.hpp"

namespace millrace::sink {

// The file of --dead-letter: each change as it was read, with "error" and "position" added. Entries reach the
// disk before the commit that passes over their changes, so none is lost. Until that commit, FILE.pending
// says where they begin and what state the task was in, so a run that finds the same state takes them back.
class DeadLetter {
 public:
  DeadLetter(std::string path, const TaskState& stored);

  void add(const changes::Record& change, std::string_view cause, std::string_view position);

  // Before the target commits, after it has, and when it will not.
  void sync();
  void keep(const TaskState& stored);
  void discard() { cut_to(kept_size_); }

  // Removes the entries that a crash or an interrupted copy has left, whose changes will come again.
  void take_back_pending();

 private:
  void cut_to(std::uint64_t size);
  void end_pending();

  std::string path_;
  std::string pending_path_;
  sys::UniqueFd file_;
  std::string stage_;  // Names the task's stored state.
  bool is_pending_ = false;
  std::uint64_t size_ = 0;
  std::uint64_t kept_size_ = 0;
};

}  // namespace millrace::sink
