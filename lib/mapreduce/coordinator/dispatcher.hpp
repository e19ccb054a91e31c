#pragma once

#include <set>

#include "cli/terminal.hpp"
#include "mapreduce/coordinator/dependency_watcher.hpp"
#include "mapreduce/coordinator/result_printer.hpp"
#include "mapreduce/coordinator/stats.hpp"
#include "mapreduce/coordinator/worker_pool.hpp"
#include "mapreduce/coordinator/workspace.hpp"
#include "mapreduce/protocol.hpp"

namespace millrace::mapreduce {

// The I/O around the scheduler: it turns messages into events, and carries out the actions.
class Dispatcher {
 public:
  struct Parts {
    sys::Loop& loop;
    WorkerPool& pool;
    const Workspace& workspace;
    Journal& journal;
    ResultPrinter* printer;  // Null unless the result goes to stdout.
  };

  Dispatcher(const JobRequest& request, const std::vector<InputFile>& inputs, Parts parts);

  // Returns once every task is in the journal, and every file of the result is with the printer.
  RunStats run(const WorkerSetup& setup);

 private:
  using Action = Scheduler::Action;

  // What an event brought, for the actions that follow from it.
  struct EventDetails {
    std::string cause{};
    TaskFinished finished{};
  };

  const JobState& state() const { return parts_.journal.state(); }
  void restore();
  void drop_outdated(const OutdatedDependencies& outdated);
  bool rerun_changed();
  void receive(WorkerId worker, const launch::Message& message);
  void receive_failure(WorkerId worker, const TaskFailed& failed);
  void tick();
  void perform(const Scheduler::Actions& actions, EventDetails details);
  void perform(const Action& action, EventDetails& details);
  Assignment make_assignment(const Action& action);
  void accept(TaskId task, TaskFinished finished);
  void pass_on_warnings(TaskId task, const std::string& warnings);
  void revoke(TaskId task);
  void print_finished_files();
  void show_progress();
  std::string file_of(TaskId task, AttemptId attempt) const;
  std::string describe(TaskId task) const;
  std::uint64_t fingerprint(const TaskResult& result) const;

  const JobRequest& request_;
  const std::vector<InputFile>& inputs_;
  Parts parts_;
  Scheduler scheduler_;
  std::uint64_t epoch_;  // Keeps this run's file names apart from those of any earlier run's workers.
  DependencyWatcher changes_;
  std::set<TaskId> resumed_;      // The tasks of earlier runs that still count.
  std::set<std::string> warned_;  // Digests of a task and its warnings.
  bool phase_ended_ = false;      // Since the last look for changes.
  bool restored_ = false;
  bool finished_ = false;
  std::size_t printed_ = 0;
  RunStats run_stats_;
  sys::Time phase_began_;
  cli::ProgressLine progress_;
  std::string status_;
};

}  // namespace millrace::mapreduce
