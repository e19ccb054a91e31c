#pragma once

#include <string>

#include "mapreduce/worker/output.hpp"
#include "sys/io/fd.hpp"

namespace millrace::mapreduce {

// Loads the user's plug-in, a shared object that implements <millrace/mapreduce.h>, and calls its map and
// reduce functions.
class Plugin {
 public:
  explicit Plugin(WorkerContext& context);

  void map(Collector& collector);
  void reduce(Merger& records, TextOutput& output);

  // collect_stderr() starts to capture this process's stderr. take_stderr() returns what was written since
  // its last call.
  void collect_stderr();
  std::string take_stderr();

 private:
  WorkerContext& context_;
  void* map_;
  void* reduce_;
  sys::UniqueFd stderr_;
};

}  // namespace millrace::mapreduce
