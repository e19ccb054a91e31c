#pragma once

#include <span>

#include "sink/targets/mysql/rows/row_writer.hpp"
#include "sink/targets/mysql/session/task_session.hpp"

namespace millrace::sink::my {

// Speeds up a copy by writing the rows of two consecutive transactions at the same time, on the session's
// first two connections. The caller commits them in order, each with its own position.
class WriteAhead {
 public:
  // `writers` has one for each connection. Both arguments must outlive this object.
  WriteAhead(TaskSession& session, std::span<RowWriter> writers) : session_(session), writers_(writers) {}
  WriteAhead(const WriteAhead&) = delete;
  WriteAhead& operator=(const WriteAhead&) = delete;
  ~WriteAhead();

  // Whether the rows end up the same in whichever order they are written.
  static bool are_independent(std::span<const BoundChange> changes);

  // Writes `changes` on the main connection, and `following`, the rows of `following_records`, on the second.
  // Returns false, with nothing written, if `changes` must go the ordinary way.
  bool write(std::span<const BoundChange> changes, std::span<const BoundChange> following,
             std::span<const changes::Record> following_records);

  // Returns true if write() has written these records already. They are then the open transaction.
  bool take_written(std::span<const changes::Record> records);

  // The connection that holds the open transaction.
  WatchedConnection& connection() { return session_.connection(is_on_second_ ? 1 : 0); }
  void end_transaction() { is_on_second_ = false; }

  // Rolls back whatever the second connection has written ahead.
  void rollback();

 private:
  bool has_uncommitted_rows() const { return !written_.empty() || is_on_second_; }
  bool write_without_waiting(std::size_t lane, std::span<const BoundChange> changes);

  TaskSession& session_;
  std::span<RowWriter> writers_;
  // The records of the next transaction, if the second connection holds their rows uncommitted.
  std::span<const changes::Record> written_;
  bool is_on_second_ = false;
};

}  // namespace millrace::sink::my
