#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "sys/text/units.hpp"

// These functions write messages to stderr, with a progress line below them. All are thread-safe.
namespace millrace::cli {

// Writes "PROGRAM: message" as one line.
void say(std::string_view message);

// From now on, say() writes `shown` wherever a message has `secret`.
void replace_in_messages(std::string secret, std::string shown);

bool stderr_is_terminal();

// Shows a program's progress as one line on stderr, which is redrawn in place and erased by the destructor.
// The line appears only on a terminal.
class ProgressLine {
 public:
  ProgressLine() = default;
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() { erase(); }

  // Whether stderr is a terminal and the last redraw is at least a tenth of a second old.
  bool due() const;
  void show(std::string_view text);

  // Call this before writing anything else that may reach the terminal.
  static void erase();
};

// Returns text such as "120/3000 jobs, 40/s, 1m12s left". A `total` of 0 means that it is not known.
std::string describe_progress(std::uint64_t done, std::uint64_t total, std::string_view things,
                              sys::Duration elapsed);

}  // namespace millrace::cli
