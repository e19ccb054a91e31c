#pragma once

#include <memory>

#include "mapreduce/worker/context.hpp"

namespace millrace::mapreduce {

class Plugin;

// Runs map tasks or reduce tasks one after another, and reuses its buffers and supervisors between them. It
// must be discarded after an exception.
class TaskRunner {
 public:
  virtual ~TaskRunner() = default;

  // Runs the context's assignment. The input figures go to the context, and the output figures to the result.
  virtual TaskResult run() = 0;
};

// `plugin` is null unless the job has one.
std::unique_ptr<TaskRunner> make_map_runner(WorkerContext& context, Plugin* plugin);
std::unique_ptr<TaskRunner> make_reduce_runner(WorkerContext& context, Plugin* plugin);

}  // namespace millrace::mapreduce
