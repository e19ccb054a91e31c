#pragma once

#include <functional>
#include <optional>
#include <string>

#include "cli/terminal.hpp"
#include "sink/apply/backlog.hpp"
#include "sink/apply/clock.hpp"
#include "sink/apply/dead_letter.hpp"
#include "sink/apply/monitor.hpp"
#include "sink/apply/stop.hpp"
#include "sink/target.hpp"
#include "sys/time/backoff.hpp"

namespace millrace::sink {

// The work of one transaction on the target, as the Applier hands it to the Committer: rows, perhaps a schema
// change, and the task's new state. The Committer can repeat it after a failure.
struct TargetTransaction {
  TaskState state;           // The state to commit. The Committer fills in `commits` and `writer`.
  bool begins_copy = false;  // It opens a first copy, so Target::begin_copy() comes first.
  const changes::Record* ddl = nullptr;  // The schema change to apply before the rows, or null.
  bool is_read_at_once = true;           // `read` passes all the rows in one call.

  // Passes the rows to a handler, in one call or several. Each attempt calls it again.
  std::function<void(const RecordsHandler&)> read = [](const RecordsHandler&) {};
};

// Says how a Committer retries a failing target, and where it puts rejected changes.
struct CommitterOptions {
  std::string dead_letter;  // A path, or empty to stop at a change that is rejected.
  sys::Backoff backoff{std::chrono::milliseconds(50), std::chrono::seconds(5)};

  // Whether to give up on a target that has been failing for this long.
  std::function<bool(sys::Duration)> gives_up = [](sys::Duration) { return false; };

  std::function<void(std::string_view)> warn = cli::say;
};

// Thrown when the Committer gives up on the target itself, as when it stays unreachable. Unlike a Stop, it
// blames no transaction of the source.
class TargetUnusable : public sys::Error {
 public:
  using sys::Error::Error;
};

// Commits each TargetTransaction exactly once, in spite of lost connections, deadlocks and lost answers.
// After a failure it reads the stored TaskState to learn whether the commit happened.
class Committer {
 public:
  // Opens the target. A failure here is not retried, since it is most likely a wrong address.
  Committer(Target& target, Monitor& monitor, Clock& clock, CommitterOptions options);

  // The state that the target has committed.
  const TaskState& stored() const { return stored_; }
  // Throws a Stop for a row that the target refuses, after committing the source's transactions before that
  // row.
  void commit(TargetTransaction transaction);
  // Drops the work of a failed transaction, and commits `state`, which differs from stored() only in its
  // notes.
  void commit_notes(TaskState state);

  // Makes a call to the target between transactions, and repeats it after a Transient.
  void retrying(const std::function<void()>& call);

  // False once a transaction has failed, or the target could not be opened again. No further call may follow.
  bool is_usable() const { return is_usable_; }

 private:
  struct CommitCounts;
  struct Refusal;

  bool only_continues_copy(const TargetTransaction& transaction) const;
  // `following` is as in Batch.
  void commit_next(TargetTransaction transaction, Records following = {});
  void commit_once(const TargetTransaction& transaction, Records following = {});
  void attempt(const TargetTransaction& transaction, Records following, bool singly, CommitCounts& added);
  void commit_before(const Refusal& refusal, const TargetTransaction& transaction);
  void retry(const TaskState* next, const std::function<void()>& call);
  void wait_to_retry(const Transient& fault, std::uint64_t failures, sys::Time since);
  void publish(const CommitCounts& added);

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
