#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "sys/io/fd.hpp"
#include "sys/process/process.hpp"
#include "sys/text/units.hpp"

namespace millrace::sys {

namespace supervision {
struct Report;
enum class RequestType : std::uint32_t;
}  // namespace supervision

// Runs commands, one after another, so that none of them and none of their descendants outlives this
// object or this process, even after kill -9 of the process or of its group.
//
// The commands are children of a small process of their own. It is a subreaper, so no descendant can leave
// its tree, and it kills that tree when its socket to us closes. It is this program started afresh (the
// first start() does that, and main() never runs in it), so it shares neither our heap nor our threads.
// The environment, directory and limits that commands inherit are ours at that moment.
//
// If that process is killed itself, we kill its tree instead, before we report that the command has ended.
//
// Keep one for each slot: a further command costs one message each way. One thread at a time may use it.
class Supervisor {
 public:
  struct Event {
    std::optional<Termination> ended;
    int stop_signal = 0;     // If it has not ended. SIGTTIN and SIGTTOU mean that it wants the terminal.
    bool by_trigger = false;  // It ended because a descriptor of end_when_readable() had become readable.
  };

  // A fork is quicker than a fresh start, but keeps a copy of our memory. It suits a small program that lives
  // for one command. Our other threads may hold their locks: it uses only the allocator, which is safe.
  enum class StartMethod { exec, fork };

  Supervisor() = default;
  explicit Supervisor(StartMethod method) : start_method_(method) {}
  Supervisor(const Supervisor&) = delete;
  Supervisor& operator=(const Supervisor&) = delete;

  // Kills all that still runs, and waits until it is gone.
  ~Supervisor();

  // These three apply to the next start(), until which `fd` must stay open. They act even if we are stopped
  // or killed.
  //
  // hold() keeps `fd` open, out of the command's sight, for as long as the command may run: a lock on it
  // cannot pass on too early. hold_and_pass_on() also lets the command inherit it, so that the lock outlasts
  // a kill of both us and the supervisor. end_when_readable() ends the tree once `fd`, such as a timer, is
  // readable.
  void hold(int fd);
  void hold_and_pass_on(int fd);
  void end_when_readable(int fd, Duration grace);

  // Like hold(), for every command of every supervisor that starts from now on, and at no cost for each. Call
  // it while no other thread has a supervisor.
  static void hold_in_all(int fd);

  // The previous command must have ended. A program that cannot be run ends with a `start_error`.
  void start(const Command& command);
  bool running() const { return running_; }

  // Readable when next_event() would not block. It may differ from one command to the next.
  int fd() const { return channel_.get(); }

  // Both block, and need a running command. It has ended when its first process has.
  Event next_event();
  Termination wait();

  // Signals the running command: its whole process group, if it has its own.
  void signal(int number);

  // Sends SIGTERM to the latest command and all its descendants, and SIGKILL to those that remain after
  // `grace`. Returns, with the command's status, once all are gone. The command may have ended already.
  // Processes that we may not signal, such as those of sudo, are waited for only if a descriptor is held.
  Termination end_tree(Duration grace);

  // The CPU time of the latest command's tree, from an arbitrary origin: compare two readings. This and
  // the next read all of /proc, so ask about once a second at most.
  Duration cpu_time() const;

  // Whether any process of that tree is stopped. Events tell only of the command's first process.
  bool has_stopped_process() const;

  // What an ended command left in the background runs on until the destructor, out of reach of a later
  // command's end_tree(). This tells whether any of it still runs.
  bool has_leftovers();

  // Lets what the latest command left in the background, such as a daemon, outlive us. It must have ended.
  void release_leftovers();

 private:
  struct PendingRequest {
    supervision::RequestType type;
    std::int64_t number;
    int fd;
  };

  void launch();
  void retire();
  supervision::Report receive();

  StartMethod start_method_ = StartMethod::exec;
  Child process_;
  UniqueFd channel_;
  bool running_ = false;
  bool left_processes_ = false;
  Command::Group group_ = Command::Group::own;  // Of the latest command.
  Termination last_;
  std::vector<PendingRequest> pending_requests_;  // Sent before the next command.

  // Processes that hold the leftovers of earlier commands, and the pipe that they all watch.
  std::vector<Child> retired_;
  Pipe retired_pipe_;
};

}  // namespace millrace::sys
