#include "sink/apply/until.hpp"

#include "cli/terminal.hpp"
#include "sys/error.hpp"
#include "sys/time/calendar.hpp"

namespace millrace::sink {

using changes::Position;
using Kind = changes::Bound::Kind;

Until::Until(std::string_view text) : bound_(changes::Bound::parse_until(text)) {
  if (bound_.kind == Kind::now)
    sys::fail_usage("only the source knows where now is; give that to binlog-fetch");
}

bool Until::goes_by_point(const Position& position) const {
  const Position& end = bound_.position;
  const bool is_by_point =
      bound_.kind == Kind::point || (!end.point.file.empty() && position.is_same_server(end));
  const bool can_compare = is_by_point ? (position.point <=> end.point) != std::partial_ordering::unordered
                                       : end.is_pinned_by_gtids();
  if (!can_compare)
    sys::fail("--until names no point in the log of this stream, which is at {}", position.text());
  return is_by_point;
}

bool Until::is_reached_by(std::string_view text) const {
  if (bound_.kind == Kind::time) return false;
  const Position position = Position::parse(text);
  return goes_by_point(position) ? position.point >= bound_.position.point
                                 : position.gtids.covers(bound_.position.gtids);
}

bool Until::check_start(std::string_view text) const {
  if (!is_reached_by(text)) return false;
  const Position position = Position::parse(text);
  if (goes_by_point(position) ? position.point > bound_.position.point
                              : !bound_.position.gtids.covers(position.gtids)) {
    sys::fail("the task or its stream starts at {}, past --until", text);
  }
  return true;
}

bool Until::excludes(const changes::Record& commit) const {
  if (bound_.kind == Kind::time) {
    if (!sys::resembles_time(commit.time))
      sys::fail("the commit at {} has no time for --until", commit.position);
    return sys::parse_time(commit.time) > bound_.time;
  }
  const Position position = Position::parse(commit.position);
  return goes_by_point(position) && position.point > bound_.position.point;
}

void Until::report_shortfall(std::string_view position) const {
  const std::string message =
      fmt::format("the input ends before --until; all of it is applied, up to {}", position);
  if (bound_.kind != Kind::time) throw sys::Error(message);
  cli::say(message);
}

}  // namespace millrace::sink
