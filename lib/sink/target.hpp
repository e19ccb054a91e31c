#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>

#include "changes/record.hpp"
#include "sink/task_state.hpp"
#include "sys/error.hpp"
#include "sys/text/units.hpp"

// What a kind of target implements. Continuity, skipping, batching, retries, --rename, --ddl, --dead-letter
// and the counters all happen above it.
namespace millrace::sink {

enum class Order : std::uint8_t { transaction, table, key, none };

struct TargetOptions {
  std::string task = "default";
  Order order = Order::transaction;
  unsigned jobs = 4;
  std::string source_zone{};     // What the source's time zone SYSTEM stands for.
  bool has_dead_letter = false;  // Batch::reject returns.

  // Asked while the target is still at work for an earlier row-sink, with the time waited so far.
  std::function<bool(sys::Duration)> stops_waiting = [](sys::Duration) { return false; };
};

// Any call may throw this: the connection broke, or there was a deadlock. After a pause, open() is called
// again, and the work is repeated unless the stored state shows that it was committed.
class Transient : public sys::Error {
 public:
  using sys::Error::Error;
};

// write() may throw this when the target refuses some change of a batch, without knowing which. After
// rollback(), the same records come again with `singly` set.
class Rejected : public sys::Error {
 public:
  using sys::Error::Error;
};

struct Batch {
  // Rows, with their `table` and `commit` records among them, and no other kind. Transactions that the target
  // already has are left out, so a row's `table` record may be too. They last until write() returns.
  std::span<const changes::Record> records;

  // What commit() will store.
  const TaskState& next_state;

  // False if these are a part of one source transaction that is too large for memory, or follow DDL.
  bool is_whole = true;

  // Apply the changes one by one, in order, and pass each that is refused to `reject`.
  bool singly = false;

  // For a change that the target cannot take: its row is missing, its key is taken, a value does not fit.
  // `cause` need not name table, key or position. It throws, unless there is a --dead-letter file: then go on
  // without the change. It may also be called when `singly` is not set.
  std::function<void(const changes::Record& change, const std::string& cause)> reject;
};

// The calls of one target transaction are: [begin_copy | apply_ddl] write... commit.
//
// A first copy is many transactions, whose state is_copying() but for the last. An interrupted copy starts
// again with begin_copy().
class Target {
 public:
  virtual ~Target() = default;

  // For --position: takes no lock and creates nothing. A new task has a default TaskState.
  virtual TaskState peek() = 0;

  // Connects, takes the task's lock (waiting a few seconds for it), and reads the state. Called again after a
  // Transient, when it must first drop all that was not committed.
  virtual TaskState open() = 0;

  // A `start` record whose stream was accepted. `is_replicated` tells whether the stream carries the table
  // that has this name on the target.
  using TableTest = std::function<bool(const changes::TableName&)>;
  virtual void begin_stream(const changes::Record& /*start*/, const TableTest& /*is_replicated*/) {}

  // Removes what an interrupted copy of this task has left, and nothing else.
  virtual void begin_copy() = 0;

  // `record.ddl` is already renamed. It may come again after a crash or a Transient, if no commit followed.
  // In a copy, a CREATE TABLE must be refused if the table exists with rows.
  virtual void apply_ddl(const changes::Record& record, const TaskState& next_state) = 0;

  virtual void write(const Batch& batch) = 0;

  // A batch ends at the first commit by which it has rows of this many tables.
  virtual std::size_t most_tables() const { return SIZE_MAX; }

  // Stores `state` atomically with all since the last commit.
  virtual void commit(const TaskState& state) = 0;
  virtual void rollback() = 0;

  // Called between transactions about once a second while no input arrives.
  virtual void idle() {}

  // The run is ending between transactions, well or not.
  virtual void close() {}
};

}  // namespace millrace::sink
