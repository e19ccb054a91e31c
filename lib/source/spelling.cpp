#include "source/spelling.hpp"

#include <algorithm>

namespace millrace::source {

bool is_within_edits(std::string_view one, std::string_view other, std::size_t edits) {
  const auto alike = static_cast<std::size_t>(std::ranges::mismatch(one, other).in1 - one.begin());
  one.remove_prefix(alike);
  other.remove_prefix(alike);
  if (one.empty() || other.empty()) return one.size() + other.size() <= edits;
  if (edits == 0) return false;
  const auto rest_fits = [&](std::size_t of_one, std::size_t of_other) {
    return is_within_edits(one.substr(of_one), other.substr(of_other), edits - 1);
  };
  const bool is_swap = one.substr(1).starts_with(other[0]) && other.substr(1).starts_with(one[0]);
  return rest_fits(1, 0) || rest_fits(0, 1) || rest_fits(1, 1) || (is_swap && rest_fits(2, 2));
}

std::size_t typos_allowed_in(std::string_view name) { return std::min<std::size_t>(2, name.size() / 3); }

}  // namespace millrace::source
