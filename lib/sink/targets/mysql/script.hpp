#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "sink/targets/mysql/binding.hpp"
#include "sink/targets/mysql/link.hpp"

namespace millrace::sink::my {

using Reject = std::function<void(const changes::Record&, const std::string& cause)>;

// The session variables that a statement needs.
struct Mode {
  bool checks_foreign_keys = true;
  bool is_strict = true;

  // MariaDB holds rows that fail a CHECK, such as those that a new JSON NOT NULL column found in its table.
  bool checks_constraints = true;

  std::string statement() const;
  bool operator==(const Mode&) const = default;
};

// What a statement must report, or else the target has drifted.
struct Expectation {
  enum class Of { nothing, rows, duplicates, generated };

  Of what = Of::nothing;
  std::uint64_t count = 0;
  const Change* change = nullptr;  // If it applies just this one.
};

// Sends many statements in a packet, and holds each answer against its expectation.
class Script {
 public:
  // With a `reject`, a change that fails goes there, and the rest go on. Without, Rejected is thrown.
  Script(Link& link, std::size_t largest_packet, const Reject* reject);

  // The longest statement, and the length at which one had better end.
  std::size_t room() const { return room_; }
  std::size_t comfortable_size() const;

  void add(std::string_view statement, Mode mode, Expectation expected);

  // Puts bytes of any length that the server allows into a variable, and returns its name.
  std::string upload(std::string_view bytes);
  void release_uploads();

  void send();
  void fail(const Change* change, const std::string& cause);

 private:
  struct Queued {
    std::size_t offset;
    std::size_t size;
    Mode mode;
    Expectation expected;
  };

  void queue(std::string_view statement, Expectation expected);
  std::size_t send_from(std::size_t first);
  void recover(const Queued& refused, const std::string& cause);

  Link& link_;
  std::size_t largest_packet_;
  std::size_t room_;
  const Reject* reject_;
  const Change* refused_ = nullptr;  // The last that went to `reject_`.
  std::optional<Mode> mode_;
  std::string text_;
  std::vector<Queued> queued_;
  std::size_t uploads_ = 0;
};

}  // namespace millrace::sink::my
