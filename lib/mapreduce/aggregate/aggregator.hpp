#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "mapreduce/aggregate/decimal.hpp"
#include "mapreduce/bytes.hpp"
#include "mapreduce/job.hpp"

namespace millrace::mapreduce {

// The running total of one --agg function for one key: the number of values seen, and their sum, minimum or
// maximum. The struct is stored inside a record, so it is not aligned.
struct [[gnu::packed, gnu::may_alias]] AggregateState {
  static constexpr std::uint64_t kLarge = 0xff;
  static constexpr std::uint64_t kOneValue = 0x100;

  // The number without its decimal point. If the scale is kLarge, an index into Aggregator's large numbers.
  __int128 units;
  std::uint64_t meta;  // The count in the upper bits, and the scale (decimal places) in the lowest byte.

  static AggregateState of_count(std::uint64_t count) { return {0, count * kOneValue}; }
  std::uint64_t count() const { return meta / kOneValue; }
  std::uint64_t scale() const { return meta % kOneValue; }
};

// Computes the aggregates of --agg exactly: it parses cells into AggregateStates, merges them, and formats
// the results. It also stores the rare numbers that do not fit in 128 bits.
class Aggregator {
 public:
  Aggregator(const std::vector<Aggregate>& aggregates, char decimal_point);

  // The number of aggregates, and so of states for each key.
  std::size_t width() const { return operations_.size(); }

  // Returns false if `cell`, which must be padded, is not a number. A blank cell gives a state with no
  // values.
  bool parse(std::string_view cell, AggregateState& into) {
    if (cell.size() - 1 >= 8) return parse_slowly(cell, into);
    // Up to eight digits are moved to the top of a word, checked, and converted in pairs.
    std::uint64_t digits = (load<std::uint64_t>(cell.data()) ^ 0x3030303030303030) << (64 - 8 * cell.size());
    if (((digits + 0x7676767676767676) | digits) & 0x8080808080808080) return parse_slowly(cell, into);
    digits = (digits * 10 + (digits >> 8)) & 0x00ff00ff00ff00ff;
    digits = (digits * 100 + (digits >> 16)) & 0x0000ffff0000ffff;
    into = {(digits * 10000 + (digits >> 32)) & 0xffffffff, AggregateState::kOneValue};
    return true;
  }

  // Both arrays have width() states. `later` must come later in the input, so that a minimum or maximum keeps
  // the first of equal spellings such as 1.0 and 1.00.
  void merge(AggregateState* into, const AggregateState* later) {
    for (std::size_t i = 0; i < operations_.size(); ++i) {
      const std::uint64_t scale = later[i].scale();
      __int128 sum;
      if (!is_extreme(operations_[i]) && into[i].scale() == scale && scale != AggregateState::kLarge &&
          !__builtin_add_overflow(into[i].units, later[i].units, &sum)) [[likely]] {
        into[i] = {sum, into[i].meta + later[i].meta - scale};
      } else {
        merge_slowly(operations_[i], into[i], later[i]);
      }
    }
  }

  // Encodes the states as a record's value. The result is padded, and valid until the next call.
  std::string_view encode(const AggregateState* totals);
  void decode(std::string_view value, AggregateState* into);

  // The results as text, each after a tab. This too is padded, and valid until the next call.
  std::string_view format(const AggregateState* totals);

  std::size_t large_bytes() const { return large_bytes_; }

  // Frees the large numbers, which invalidates every state.
  void forget_large() {
    large_.clear();
    large_bytes_ = 0;
  }

 private:
  static bool is_extreme(AggregateFunction operation) {
    return operation == AggregateFunction::min || operation == AggregateFunction::max;
  }

  bool parse_slowly(std::string_view cell, AggregateState& into);
  void merge_slowly(AggregateFunction operation, AggregateState& into, AggregateState later);
  Decimal to_decimal(AggregateState total) const;
  void assign(AggregateState& total, Decimal number, std::uint64_t count);
  char* append(char* end, std::string_view text);

  std::vector<AggregateFunction> operations_;
  char point_;
  std::vector<Decimal> large_;
  std::size_t large_bytes_ = 0;
  PageBuffer text_;
};

}  // namespace millrace::mapreduce
