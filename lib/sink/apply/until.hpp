#pragma once

#include <string>
#include <string_view>

#include "changes/bound.hpp"
#include "changes/record.hpp"

namespace millrace::sink {

// The point of --until. A transaction that commits at it is the last to be applied.
class Until {
 public:
  // Throws a UsageError.
  explicit Until(std::string_view text);

  // Whether a task that stands at `position` has nothing left to do. Throws if it has gone too far.
  bool check_start(std::string_view position) const;

  bool excludes(const changes::Record& commit) const;
  bool is_reached_by(std::string_view position) const;

  // The input has ended at `position`, before the point. That fails the run, unless the point is a time, at
  // which the source may have been idle.
  void report_shortfall(std::string_view position) const;

 private:
  bool goes_by_point(const changes::Position& position) const;

  changes::Bound bound_;
};

}  // namespace millrace::sink
