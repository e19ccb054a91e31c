#pragma once

#include <string>

#include "mapreduce/worker/output.hpp"
#include "sys/io/fd.hpp"

namespace millrace::mapreduce {

// A shared object with the functions of <millrace/mapreduce.h>.
class Plugin {
 public:
  explicit Plugin(WorkerContext& context);

  void map(Collector& collector);
  void reduce(Merger& records, TextOutput& output);

  // From now on, keeps what this process prints. The second returns what has come since the last call.
  void collect_stderr();
  std::string take_stderr();

 private:
  WorkerContext& context_;
  void* map_;
  void* reduce_;
  sys::UniqueFd stderr_;
};

}  // namespace millrace::mapreduce
