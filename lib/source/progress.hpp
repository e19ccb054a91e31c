#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>

#include "cli/metrics.hpp"
#include "sys/text/units.hpp"

namespace millrace::source {

// How far a stream has come, at either end of the pipe.
struct Progress {
  std::string position;     // Empty until there is one.
  std::string source_time;  // Of the last commit, as in the stream.
  bool is_copying = false;
  bool is_paused = false;
  std::uint64_t rows = 0;
  std::uint64_t expected_rows = 0;  // The source's estimate for a copy, or 0.

  // Nothing before the first commit. `now` is in Unix seconds.
  std::optional<std::int64_t> lag(std::int64_t now) const;

  void report(cli::Metrics& metrics, std::int64_t now) const;
};

// Words the progress line: how much of a copy is done, and after it the recent rate and the lag.
class ProgressLine {
 public:
  std::string describe(const Progress& progress, sys::Time moment, std::int64_t now);

 private:
  struct Sample {
    sys::Time moment;
    std::uint64_t rows;
  };

  std::optional<sys::Time> began_;
  std::deque<Sample> recent_;
};

}  // namespace millrace::source
