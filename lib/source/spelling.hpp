#pragma once

#include <cstddef>
#include <string_view>

namespace millrace::source {

// Whether at most `edits` insertions, deletions, replacements and swaps of neighbours turn `one` into
// `other`.
bool is_within_edits(std::string_view one, std::string_view other, std::size_t edits);

// Returns how many such edits count as a typo of `name`, and not as another name.
std::size_t typos_allowed_in(std::string_view name);

}  // namespace millrace::source
