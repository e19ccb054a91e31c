#pragma once

#include <functional>
#include <optional>
#include <string>

#include "cli/terminal.hpp"
#include "sink/apply/backlog.hpp"
#include "sink/apply/clock.hpp"
#include "sink/apply/dead_letter.hpp"
#include "sink/apply/monitor.hpp"
#include "sink/target.hpp"
#include "sys/time/backoff.hpp"

namespace millrace::sink {

// One transaction of the target.
struct TargetTransaction {
  TaskState state;  // What it leads to. Committer fills in `commits` and `writer`.
  bool begins_copy = false;
  const changes::Record* ddl = nullptr;
  bool is_one_piece = true;
  std::function<void(const PieceHandler&)> read = [](const PieceHandler&) {};  // Called for each attempt.
};

struct CommitterOptions {
  std::string dead_letter;  // A path, or empty to stop at a change that is rejected.
  sys::Backoff backoff{std::chrono::milliseconds(50), std::chrono::seconds(5)};

  // Whether to give up on a target that has been failing for so long.
  std::function<bool(sys::Duration)> gives_up = [](sys::Duration) { return false; };

  std::function<void(std::string_view)> warn = cli::say;
};

// Commits work exactly once, through lost connections, deadlocks and answers that never came.
class Committer {
 public:
  // Opens the target. A failure here is not retried, since it is most likely a wrong address.
  Committer(Target& target, Monitor& monitor, Clock& clock, CommitterOptions options);

  const TaskState& stored() const { return stored_; }
  void deliver(TargetTransaction work);

  // For a call to the target between transactions.
  void retrying(const std::function<void()>& call);

  // False once a transaction has failed, or the target could not be opened again. No further call may follow.
  bool is_usable() const { return is_usable_; }

 private:
  struct Tally;
  struct Refusal;

  void commit_once(const TargetTransaction& work);
  void attempt(const TargetTransaction& work, bool singly, Tally& tally);
  void commit_up_to(const Refusal& refusal, const TargetTransaction& work);
  void persist(const TaskState* next, const std::function<void()>& call);
  void wait_to_retry(const Transient& fault, std::uint64_t failures, sys::Time since);
  void publish(const Tally& tally);

  Target& target_;
  Monitor& monitor_;
  Clock& clock_;
  CommitterOptions options_;
  std::string writer_;
  TaskState stored_;
  bool is_usable_ = true;
  std::optional<DeadLetter> dead_letter_;
};

}  // namespace millrace::sink
