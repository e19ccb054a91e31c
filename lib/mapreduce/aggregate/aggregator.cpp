#include "mapreduce/aggregate/aggregator.hpp"

#include <algorithm>
#include <charconv>

#include "sys/text/text.hpp"

namespace millrace::mapreduce {
namespace {

constexpr std::size_t kMeanDecimals = 10;

// Enough bytes for one state that is not large, encoded or as text.
constexpr std::size_t kRoom = 64;
constexpr std::uint64_t kLargestQuickScale = 18;

char* put_varint(char* to, std::uint64_t number) {
  for (; number >= 0x80; number >>= 7) *to++ = static_cast<char>(number | 0x80);
  *to++ = static_cast<char>(number);
  return to;
}

std::uint64_t get_varint(const char*& from) {
  std::uint64_t number = 0;
  for (int shift = 0;; shift += 7) {
    const auto byte = static_cast<unsigned char>(*from++);
    number |= std::uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return number;
  }
}

// Writes a size byte and that many bytes of two's complement. A varint would cause mispredicted branches.
char* put_units(char* to, __int128 units) {
  const auto low = static_cast<std::int64_t>(units);
  const int size = low == units ? (64 + 7 - __builtin_clrsbll(low)) / 8 : 16;
  *to = static_cast<char>(size);
  store(to + 1, units);
  return to + 1 + size;
}

__int128 get_units(const char*& from) {
  const int size = static_cast<unsigned char>(*from);
  const char* bytes = from + 1;
  from = bytes + size;
  if (size == 16) return load<__int128>(bytes);
  return static_cast<std::int64_t>(load<std::uint64_t>(bytes) << (64 - 8 * size)) >> (64 - 8 * size);
}

// False if the result would not fit.
bool rescale(__int128& units, std::uint64_t from, std::uint64_t to) {
  for (; from < to; ++from) {
    if (__builtin_mul_overflow(units, 10, &units)) return false;
  }
  return true;
}

char* put_fixed_point(char* to, std::int64_t units, std::size_t scale, char point) {
  if (scale == 0) return std::to_chars(to, to + kRoom, units).ptr;
  if (units < 0) *to++ = '-';
  std::uint64_t magnitude =
      units < 0 ? -static_cast<std::uint64_t>(units) : static_cast<std::uint64_t>(units);
  char decimals[kLargestQuickScale];
  for (std::size_t i = scale; i-- > 0; magnitude /= 10) decimals[i] = static_cast<char>('0' + magnitude % 10);
  to = std::to_chars(to, to + kRoom, magnitude).ptr;
  *to++ = point;
  return std::copy_n(decimals, scale, to);
}

// The same as Decimal::divided_by, if the result fits.
bool take_mean(__int128& units, std::uint64_t& scale, std::uint64_t count) {
  if (static_cast<std::int64_t>(units) != units) return false;
  static_assert(kMeanDecimals == 10);
  const __int128 twice = units * 20'000'000'000 / count;
  const __int128 rounded = (twice + (twice < 0 ? -1 : 1)) / 2;
  auto mean = static_cast<std::int64_t>(rounded);
  if (mean != rounded) return false;
  for (scale += kMeanDecimals; scale > 0 && mean % 10 == 0; --scale) mean /= 10;
  units = mean;
  return true;
}

}  // namespace

Aggregator::Aggregator(const std::vector<Aggregate>& aggregates, char decimal_point)
    : point_(decimal_point), text_((aggregates.size() + 1) * kRoom) {
  for (const Aggregate& aggregate : aggregates) operations_.push_back(aggregate.operation);
}

bool Aggregator::parse_slowly(std::string_view cell, AggregateState& into) {
  // Plain numbers of up to 18 digits need no Decimal.
  const bool negative = cell.starts_with('-');
  std::int64_t units = 0;
  std::size_t digits = 0;
  std::size_t point = std::string_view::npos;
  std::size_t at = negative ? 1 : 0;
  for (; at < cell.size() && digits < 18; ++at) {
    if (cell[at] >= '0' && cell[at] <= '9') {
      units = units * 10 + (cell[at] - '0');
      ++digits;
    } else if (cell[at] == point_ && point == std::string_view::npos) {
      point = at;
    } else {
      break;
    }
  }
  if (at == cell.size() && digits > 0) {
    into = {negative ? -units : units, AggregateState::kOneValue + (point < at ? at - point - 1 : 0)};
    return true;
  }
  into = {};
  cell = sys::trim(cell);
  if (cell.empty()) return true;
  std::optional<Decimal> number = Decimal::parse(cell, point_);
  if (number) assign(into, std::move(*number), 1);
  return number.has_value();
}

Decimal Aggregator::to_decimal(AggregateState total) const {
  if (total.scale() == AggregateState::kLarge) return large_[static_cast<std::size_t>(total.units)];
  return Decimal::from_units(total.units, total.scale());
}

void Aggregator::assign(AggregateState& total, Decimal number, std::uint64_t count) {
  if (const auto units = number.units(); units && number.scale() < AggregateState::kLarge) {
    total = {*units, count * AggregateState::kOneValue + number.scale()};
    return;
  }
  if (total.scale() != AggregateState::kLarge) {
    total.units = large_.size();
    large_.emplace_back();
    large_bytes_ += 3 * sizeof(Decimal);
  }
  Decimal& held = large_[static_cast<std::size_t>(total.units)];
  large_bytes_ += number.digit_count() - held.digit_count();
  held = std::move(number);
  total.meta = count * AggregateState::kOneValue + AggregateState::kLarge;
}

void Aggregator::merge_slowly(AggregateFunction operation, AggregateState& into, AggregateState later) {
  if (later.count() == 0) return;
  if (into.count() == 0) {
    into = later;
    return;
  }
  const std::uint64_t count = into.count() + later.count();
  const std::uint64_t scale = std::max(into.scale(), later.scale());
  __int128 ours = into.units;
  __int128 theirs = later.units;
  const bool small = scale != AggregateState::kLarge && rescale(ours, into.scale(), scale) &&
                     rescale(theirs, later.scale(), scale);
  if (is_extreme(operation)) {
    const bool least = operation == AggregateFunction::min;
    const bool replaced = small   ? (least ? theirs < ours : ours < theirs)
                          : least ? to_decimal(later).less_than(to_decimal(into))
                                  : to_decimal(into).less_than(to_decimal(later));
    if (replaced) into = later;
    into.meta = count * AggregateState::kOneValue + into.scale();
  } else if (small && !__builtin_add_overflow(ours, theirs, &ours)) {
    into = {ours, count * AggregateState::kOneValue + scale};
  } else {
    Decimal sum = to_decimal(into);
    sum.add(to_decimal(later));
    assign(into, std::move(sum), count);
  }
}

// Appends text of any size at `end`, which points into `text_`, and keeps room for the remaining states.
char* Aggregator::append(char* end, std::string_view text) {
  const auto used = static_cast<std::size_t>(end - text_.data());
  text_.reserve(used + text.size() + width() * kRoom);
  return std::copy(text.begin(), text.end(), text_.data() + used);
}

std::string_view Aggregator::encode(const AggregateState* totals) {
  char* end = text_.data();
  for (std::size_t i = 0; i < width(); ++i) {
    end = put_varint(end, totals[i].count());
    if (operations_[i] == AggregateFunction::count) continue;
    *end++ = static_cast<char>(totals[i].scale());
    if (totals[i].scale() == AggregateState::kLarge) {
      const std::string text = to_decimal(totals[i]).text();
      end = append(put_varint(end, text.size()), text);
    } else {
      end = put_units(end, totals[i].units);
    }
  }
  return {text_.data(), end};
}

void Aggregator::decode(std::string_view value, AggregateState* into) {
  const char* next = value.data();
  for (std::size_t i = 0; i < width(); ++i) {
    const std::uint64_t count = get_varint(next);
    into[i] = AggregateState::of_count(count);
    if (operations_[i] == AggregateFunction::count) continue;
    const auto scale = static_cast<unsigned char>(*next++);
    if (scale == AggregateState::kLarge) {
      const std::size_t size = get_varint(next);
      assign(into[i], Decimal::parse({next, size}).value(), count);
      next += size;
    } else {
      into[i] = {get_units(next), count * AggregateState::kOneValue + scale};
    }
  }
}

std::string_view Aggregator::format(const AggregateState* totals) {
  char* end = text_.data();
  for (std::size_t i = 0; i < width(); ++i) {
    *end++ = '\t';
    const std::uint64_t count = totals[i].count();
    if (operations_[i] == AggregateFunction::count) {
      end = std::to_chars(end, end + kRoom, count).ptr;
      continue;
    }
    if (count == 0) continue;
    const bool mean = operations_[i] == AggregateFunction::mean;
    __int128 units = totals[i].units;
    std::uint64_t scale = totals[i].scale();
    if (scale <= kLargestQuickScale && (!mean || take_mean(units, scale, count)) &&
        scale <= kLargestQuickScale && static_cast<std::int64_t>(units) == units) {
      end = put_fixed_point(end, static_cast<std::int64_t>(units), scale, point_);
    } else {
      const Decimal number = to_decimal(totals[i]);
      end = append(end, (mean ? number.divided_by(count, kMeanDecimals) : number).text(point_));
    }
  }
  return {text_.data(), end};
}

}  // namespace millrace::mapreduce
