#pragma once

#include <memory>

#include "mapreduce/worker/context.hpp"

namespace millrace::mapreduce {

class Plugin;

// Runs one kind of task, time after time, and keeps its memory and supervisors in between. After an
// exception it must be thrown away.
class TaskRunner {
 public:
  virtual ~TaskRunner() = default;

  // Runs the context's assignment. What it read is counted in the context, and what it wrote in the result.
  virtual TaskResult run() = 0;
};

// `plugin` is null unless the job has one.
std::unique_ptr<TaskRunner> make_map_runner(WorkerContext& context, Plugin* plugin);
std::unique_ptr<TaskRunner> make_reduce_runner(WorkerContext& context, Plugin* plugin);

}  // namespace millrace::mapreduce
