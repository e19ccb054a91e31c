#include "changes/bound.hpp"

#include <algorithm>

#include "sys/error.hpp"
#include "sys/text/text.hpp"
#include "sys/time/calendar.hpp"

namespace millrace::changes {
namespace {

using Kind = Bound::Kind;

Bound parse_place(std::string_view text, std::string_view keywords) {
  Bound bound;
  if (sys::equal_ignoring_case(text, "now")) {
    bound.kind = Kind::now;
  } else if (Position::resembles(text)) {
    bound = {Kind::position, Position::parse(text)};
  } else if (sys::resembles_time(text)) {
    bound = {Kind::time, {}, sys::parse_time(text)};
  } else if (auto gtids = GtidSet::parse(text); gtids && !gtids->empty()) {
    bound.kind = Kind::gtids;
    bound.position.gtids = std::move(*gtids);
  } else if (const auto point = LogPoint::parse(text.substr(text.rfind('/') + 1))) {
    bound.kind = Kind::point;
    bound.position.point = {point->file, std::max(point->offset, kFirstOffset)};
  } else {
    sys::fail_usage("'{}' is not {}, a position, FILE:OFFSET, a GTID set or a time", text, keywords);
  }
  return bound;
}

}  // namespace

Bound Bound::parse_from(std::string_view text) {
  text = sys::trim(text);
  if (text.empty()) sys::fail_usage("the value is empty; did the command that prints it fail?");
  if (sys::equal_ignoring_case(text, "snapshot")) return {Kind::snapshot};
  if (sys::equal_ignoring_case(text, "earliest")) return {Kind::earliest};
  return parse_place(text, "snapshot, now, earliest");
}

Bound Bound::parse_until(std::string_view text) { return parse_place(sys::trim(text), "now"); }

}  // namespace millrace::changes
