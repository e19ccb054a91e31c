#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "sys/text/units.hpp"

// What a person sees on stderr: messages, and a progress line below them. Safe from any thread.
namespace millrace::cli {

// Writes "PROGRAM: message" as one line.
void say(std::string_view message);

// From now on, say() writes `shown` wherever a message has `secret`.
void replace_in_messages(std::string secret, std::string shown);

bool stderr_is_terminal();

// One line that is redrawn in place and erased at the end. Off a terminal it shows nothing.
class ProgressLine {
 public:
  ProgressLine() = default;
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() { erase(); }

  // Whether a redraw would be seen and the last one is a tenth of a second old.
  bool due() const;
  void show(std::string_view text);

  // Call this before writing anything else that may reach the terminal.
  static void erase();
};

// "120/3000 jobs, 40/s, 1m12s left". A `total` of 0 means that it is not known.
std::string describe_progress(std::uint64_t done, std::uint64_t total, std::string_view things,
                              sys::Duration elapsed);

}  // namespace millrace::cli
