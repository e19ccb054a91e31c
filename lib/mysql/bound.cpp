#include "mysql/bound.hpp"

#include <algorithm>

#include "sys/error.hpp"
#include "sys/text/text.hpp"
#include "sys/time/calendar.hpp"

namespace millrace::mysql {
namespace {

using Kind = Bound::Kind;

Bound parse_place_or_time(std::string_view text, std::string_view keywords) {
  if (sys::equal_ignoring_case(text, "now")) return {Kind::now};
  if (sys::resembles_time(text)) return {Kind::time, {}, sys::parse_time(text)};
  std::optional<Bound> bound = Bound::parse_place(text);
  if (!bound) sys::fail_usage("'{}' is not {}, a position, {} or a time", text, keywords, Bound::kPlaceForms);
  return std::move(*bound);
}

}  // namespace

std::optional<Bound> Bound::parse_place(std::string_view text) {
  if (Position::resembles(text)) return Bound{Kind::position, Position::parse(text)};
  Bound bound;
  if (auto gtids = GtidSet::parse(text); gtids && !gtids->empty()) {
    bound.kind = Kind::gtids;
    bound.position.gtids = std::move(*gtids);
  } else if (const auto point = LogPoint::parse(text.substr(text.rfind('/') + 1))) {
    bound.kind = Kind::point;
    bound.position.point = {point->file, std::max(point->offset, kFirstOffset)};
  } else {
    return std::nullopt;
  }
  return bound;
}

Bound Bound::parse_from(std::string_view text) {
  text = sys::trim(text);
  if (text.empty()) sys::fail_usage("the value is empty; did the command that prints it fail?");
  if (sys::equal_ignoring_case(text, "snapshot")) return {Kind::snapshot};
  if (sys::equal_ignoring_case(text, "earliest")) return {Kind::earliest};
  return parse_place_or_time(text, "snapshot, now, earliest");
}

Bound Bound::parse_until(std::string_view text) { return parse_place_or_time(sys::trim(text), "now"); }

}  // namespace millrace::mysql
