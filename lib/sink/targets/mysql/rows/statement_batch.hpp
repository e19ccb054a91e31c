#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "sink/targets/mysql/rows/table_binding.hpp"
#include "sink/targets/mysql/session/watched_connection.hpp"

namespace millrace::sink::my {

using RejectHandler = std::function<void(const changes::Record&, const std::string& cause)>;

// The session variables that a statement needs.
struct SessionMode {
  bool checks_foreign_keys = true;
  bool is_strict = true;

  // MariaDB holds rows that fail a CHECK, such as those that a new JSON NOT NULL column found in its table.
  bool checks_constraints = true;

  std::string statement() const;
  bool operator==(const SessionMode&) const = default;
};

// What a statement must report, or else the target has drifted.
struct ExpectedResult {
  enum class Of { nothing, rows, duplicates, generated };

  Of what = Of::nothing;
  std::uint64_t count = 0;
  const BoundChange* change = nullptr;  // If it applies just this one.
};

// Sends many statements in a packet, and holds each answer against its expectation.
class StatementBatch {
 public:
  // With a `reject`, a change that fails goes there, and the rest go on. Without, Rejected is thrown.
  StatementBatch(WatchedConnection& connection, std::size_t largest_packet, const RejectHandler* reject);

  // The longest statement, and the length at which one had better end.
  std::size_t room() const { return room_; }
  std::size_t comfortable_size() const;

  void add(std::string_view statement, SessionMode mode, ExpectedResult expected);

  // Puts bytes of any length that the server allows into a variable, and returns its name.
  std::string upload(std::string_view bytes);
  void release_uploads();

  void send();
  void fail(const BoundChange* change, const std::string& cause);

 private:
  struct Queued {
    std::size_t offset;
    std::size_t size;
    SessionMode mode;
    ExpectedResult expected;
  };

  void queue(std::string_view statement, ExpectedResult expected);
  std::size_t send_from(std::size_t first);
  void recover(const Queued& refused, const std::string& cause);

  WatchedConnection& connection_;
  std::size_t largest_packet_;
  std::size_t room_;
  const RejectHandler* reject_;
  const BoundChange* refused_ = nullptr;  // The last that went to `reject_`.
  std::optional<SessionMode> mode_;
  std::string text_;
  std::vector<Queued> queued_;
  std::size_t uploads_ = 0;
};

}  // namespace millrace::sink::my
