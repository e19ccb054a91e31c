#pragma once

#include <set>

#include "cli/terminal.hpp"
#include "mapreduce/coordinator/change_watch.hpp"
#include "mapreduce/coordinator/crew.hpp"
#include "mapreduce/coordinator/printer.hpp"
#include "mapreduce/coordinator/stats.hpp"
#include "mapreduce/coordinator/workspace.hpp"
#include "mapreduce/protocol.hpp"

namespace millrace::mapreduce {

// The I/O around the scheduler: it turns messages into events, and carries out the actions.
class Dispatcher {
 public:
  struct Parts {
    sys::Loop& loop;
    Crew& crew;
    const Workspace& workspace;
    Journal& journal;
    Printer* printer;  // Null unless the result goes to stdout.
  };

  Dispatcher(const Request& request, const std::vector<Input>& inputs, Parts parts);

  // Returns once every task is in the journal, and every file of the result is with the printer.
  RunFigures run(const Setup& setup);

 private:
  using Action = Scheduler::Action;

  // What an event brought, for the actions that follow from it.
  struct News {
    std::string cause{};
    Finished finished{};
  };

  const History& history() const { return parts_.journal.history(); }
  void restore();
  void drop_outdated(const Outdated& outdated);
  bool rerun_changed();
  void receive(WorkerId worker, const launch::Message& message);
  void receive_failure(WorkerId worker, const Failed& failed);
  void tick();
  void perform(const Scheduler::Actions& actions, News news);
  void perform(const Action& action, News& news);
  Assignment make_assignment(const Action& action);
  void accept(TaskId task, Finished finished);
  void pass_on_warnings(TaskId task, const std::string& warnings);
  void revoke(TaskId task);
  void print_finished_files();
  void show_progress();
  std::string file_of(TaskId task, AttemptId attempt) const;
  std::string describe(TaskId task) const;
  std::uint64_t fingerprint(const TaskResult& result) const;

  const Request& request_;
  const std::vector<Input>& inputs_;
  Parts parts_;
  Scheduler scheduler_;
  std::uint64_t epoch_;  // Keeps this run's file names apart from those of any earlier run's workers.
  ChangeWatch changes_;
  std::set<TaskId> resumed_;      // The tasks of earlier runs that still count.
  std::set<std::string> warned_;  // Digests of a task and its warnings.
  bool phase_ended_ = false;      // Since the last look for changes.
  bool restored_ = false;
  bool finished_ = false;
  std::size_t printed_ = 0;
  RunFigures figures_;
  sys::Time phase_began_;
  cli::ProgressLine progress_;
  std::string status_;
};

}  // namespace millrace::mapreduce
