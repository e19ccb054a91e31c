#include "mysql/gtid.hpp"

#include <algorithm>

#include "sys/text/text.hpp"

namespace millrace::mysql {
namespace {

using Name = std::pair<std::string_view, std::string_view>;

Name name_of(const GtidSet::Series& series) { return {series.uuid, series.tag}; }

bool is_uuid(std::string_view text) {
  constexpr std::string_view kShape = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
  return std::ranges::equal(text, kShape, [](char c, char shape) {
    return shape == '-' ? c == '-' : (c >= '0' && c <= '9') || (c >= 'a' && c <= 'f');
  });
}

bool is_tag(std::string_view text) {
  return !text.empty() && text.size() <= 32 && (text[0] < '0' || text[0] > '9') &&
         sys::is_lower_case_word(text);
}

std::optional<GtidSet::Range> parse_range(std::string_view text) {
  const auto ends = sys::split(text, '-');
  const auto first = sys::to_number<std::int64_t>(ends.front());
  const auto last = sys::to_number<std::int64_t>(ends.back());
  if (ends.size() > 2 || !first || !last || *first < 1 || *last < *first) return std::nullopt;
  return GtidSet::Range{static_cast<std::uint64_t>(*first), static_cast<std::uint64_t>(*last)};
}

}  // namespace

std::optional<GtidSet> GtidSet::parse(std::string_view text) {
  GtidSet set;
  if (sys::trim(text).empty()) return set;
  for (const std::string_view raw : sys::split(text, ',')) {
    const std::string part = sys::to_lower(sys::trim(raw));
    if (!(part.find(':') == std::string::npos ? set.parse_mark(part) : set.parse_series(part))) {
      return std::nullopt;
    }
  }
  if (!set.series_.empty() && !set.marks_.empty()) return std::nullopt;
  return set;
}

bool GtidSet::parse_series(std::string_view text) {
  const auto parts = sys::split(text, ':');
  if (!is_uuid(parts.front()) || is_tag(parts.back())) return false;
  std::string_view tag;
  for (const std::string_view part : std::span(parts).subspan(1)) {
    if (is_tag(part)) {
      tag = part;
    } else if (const auto range = parse_range(part)) {
      add(parts.front(), tag, *range);
    } else {
      return false;
    }
  }
  return true;
}

bool GtidSet::parse_mark(std::string_view text) {
  const auto parts = sys::split(text, '-');
  if (parts.size() != 3) return false;
  const auto domain = sys::to_number<std::uint32_t>(parts[0]);
  const auto server = sys::to_number<std::uint32_t>(parts[1]);
  const auto sequence = sys::to_number<std::uint64_t>(parts[2]);
  if (!domain || !server || !sequence) return false;
  add({*domain, *server, *sequence});
  return true;
}

void GtidSet::append_text(std::string& out) const {
  const std::size_t start = out.size();
  const auto append = [&out](char before, std::uint64_t number) {
    out += before;
    sys::append_number(out, number);
  };
  for (std::string_view uuid; const Series& series : series_) {
    if (series.uuid != uuid) out.append(out.size() > start ? "," : "").append(uuid = series.uuid);
    if (!series.tag.empty()) out.append(":").append(series.tag);
    for (const Range& range : series.ranges) {
      append(':', range.first);
      if (range.last != range.first) append('-', range.last);
    }
  }
  for (const Mark& mark : marks_) {
    if (out.size() > start) out += ',';
    sys::append_number(out, mark.domain);
    append('-', mark.server);
    append('-', mark.sequence);
  }
}

std::string GtidSet::text() const {
  std::string out;
  append_text(out);
  return out;
}

void GtidSet::add(std::string_view uuid, std::string_view tag, Range range) {
  auto series = std::ranges::lower_bound(series_, Name(uuid, tag), {}, name_of);
  if (series == series_.end() || name_of(*series) != Name(uuid, tag)) {
    series = series_.insert(series, {std::string(uuid), std::string(tag), {}});
  }
  std::vector<Range>& ranges = series->ranges;
  const auto touched =
      std::ranges::partition_point(ranges, [&](Range r) { return r.last + 1 < range.first; });
  auto untouched = touched;
  for (; untouched != ranges.end() && untouched->first <= range.last + 1; ++untouched) {
    range = {std::min(range.first, untouched->first), std::max(range.last, untouched->last)};
  }
  ranges.insert(ranges.erase(touched, untouched), range);
}

void GtidSet::add(const Mark& mark) {
  std::erase_if(marks_,
                [&](const Mark& old) { return old.domain == mark.domain && old.server == mark.server; });
  marks_.insert(std::ranges::upper_bound(marks_, mark.domain, {}, &Mark::domain), mark);
}

void GtidSet::add(const GtidSet& later) {
  for (const Series& series : later.series_) {
    for (const Range& range : series.ranges) add(series.uuid, series.tag, range);
  }
  for (const Mark& mark : later.marks_) add(mark);
}

bool GtidSet::contains(std::string_view uuid, std::string_view tag, Range range) const {
  const auto series = std::ranges::lower_bound(series_, Name(uuid, tag), {}, name_of);
  if (series == series_.end() || name_of(*series) != Name(uuid, tag)) return false;
  const auto found = std::ranges::lower_bound(series->ranges, range.last, {}, &Range::last);
  return found != series->ranges.end() && found->first <= range.first;
}

bool GtidSet::contains(const Mark& mark) const {
  return std::ranges::any_of(marks_, [&](const Mark& own) {
    return own.domain == mark.domain && own.server == mark.server && own.sequence >= mark.sequence;
  });
}

bool GtidSet::contains_series_of(const GtidSet& other) const {
  for (const Series& series : other.series_) {
    for (const Range& range : series.ranges) {
      if (!contains(series.uuid, series.tag, range)) return false;
    }
  }
  return true;
}

bool GtidSet::covers(const GtidSet& other) const {
  const std::vector<Mark> latest = latest_of_each_domain();
  return contains_series_of(other) &&
         std::ranges::all_of(other.latest_of_each_domain(), [&](const Mark& mark) {
           const auto own = std::ranges::find(latest, mark.domain, &Mark::domain);
           return own != latest.end() && own->sequence >= mark.sequence;
         });
}

bool GtidSet::contains(const GtidSet& other) const {
  // A replica that was set up later has never heard of a domain's earlier servers.
  return contains_series_of(other) &&
         std::ranges::all_of(other.latest_of_each_domain(), [&](const Mark& mark) { return contains(mark); });
}

std::vector<GtidSet::Mark> GtidSet::latest_of_each_domain() const {
  std::vector<Mark> latest;
  for (const Mark& mark : marks_) {
    if (!latest.empty() && latest.back().domain == mark.domain) latest.pop_back();
    latest.push_back(mark);
  }
  return latest;
}

}  // namespace millrace::mysql
