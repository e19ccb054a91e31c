#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <string>

#include "binlog/events/event.hpp"
#include "binlog/events/gtid_events.hpp"
#include "binlog/stream/event_spool.hpp"
#include "mysql/position.hpp"

namespace millrace::binlog {

// What an event completed.
enum class EventOutcome : std::uint8_t {
  nothing,      // It lies inside a transaction.
  file_header,  // It describes its file.
  advanced,     // The position moved, past no change.
  transaction,  // One ended. It has no events if it was only prepared or was rolled back.
};

// Gathers the events of a log into committed transactions, and keeps the position after the last of them.
class TransactionAssembler {
 public:
  // The first event is the one at `start`, or its file's format description. With `keeps_queries`,
  // transactions include the events that hold the statements behind their rows.
  explicit TransactionAssembler(mysql::Position start, bool keeps_queries = false)
      : position_(std::move(start)), keeps_queries_(keeps_queries) {}

  EventOutcome take(const Event& event);

  // For a reader of files. A transaction that is open was cut off by a crash, and is dropped.
  void enter_file(const std::string& name);

  // Adds GTIDs that came before this log's own.
  void inherit(const mysql::GtidSet& earlier);

  const mysql::Position& position() const { return position_; }
  const mysql::ServerVersion& server() const { return server_; }
  bool is_inside_transaction() const { return state_ != State::between; }

  // After Step::transaction, until the next event. committed() throws for an XA transaction whose rows lie
  // before the first event, if they are needed.
  EventSpool& committed(bool needs_rows = true);
  const std::string& committed_file() const {
    return committed_file_.empty() ? position_.point.file : committed_file_;
  }
  const GtidEvent& gtid() const { return gtid_; }
  std::uint32_t commit_time() const { return commit_time_; }
  bool had_begin() const { return had_begin_; }
  bool had_rows() const { return had_rows_; }

  // The CREATE TABLE ... SELECT that the user typed, if the server logged it beside the rows.
  const std::string& typed_creation() const { return typed_creation_; }

 private:
  enum class State : std::uint8_t { between, single_statement, begun };

  struct PreparedXa {
    std::string xid;
    mysql::LogPoint begin;
    EventSpool events;
  };

  EventOutcome take_query(const Event& event);
  EventOutcome take_payload(const Event& event);
  EventOutcome take_prepare(const Event& event);
  EventOutcome take_rotation(const Event& event);
  EventOutcome keep(const Event& event);
  EventOutcome advance_past(const Event& event, EventOutcome outcome);
  EventOutcome finish_xa(const Event& event, const std::string& xid, bool commits);
  std::uint64_t savepoint_named(const std::string& name) const;
  void open();
  EventOutcome close(const Event& event, std::uint32_t time);

  mysql::Position position_;
  bool keeps_queries_;
  mysql::ServerVersion server_;
  State state_ = State::between;
  GtidEvent gtid_;
  EventSpool spool_;
  std::map<std::string, std::uint64_t> savepoints_;  // The count of events before each.
  std::string xid_;
  std::list<PreparedXa> prepared_;  // Oldest first.
  std::string unseen_xid_;
  std::string committed_file_;  // If an earlier file holds the events.
  std::uint32_t commit_time_ = 0;
  bool had_begin_ = false;
  bool had_rows_ = false;
  bool has_creation_ = false;
  std::string typed_creation_;
};

}  // namespace millrace::binlog
