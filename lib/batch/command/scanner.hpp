#pragma once

#include <string>
#include <vector>

#include "batch/command/quoting.hpp"

namespace millrace::batch {

// What surrounds a placeholder in a script.
struct Surroundings {
  std::vector<Quoting> layers{};  // Innermost first. Backticks and sh -c each add one.
  std::string refusal{};          // Why no quoting would do, if so.
  bool numbers_only = false;      // The shell evaluates what stands here, quoted or not.
  bool after_dollar = false;      // ${1} is the shell's own.

  // The word of the script that holds it, if that word can be repeated. Otherwise both are 0.
  std::size_t word_begin = 0;
  std::size_t word_end = 0;
};

// A script's bytes, with kFirstPlaceholder + n in place of placeholder n.
using Script = std::u32string;
inline constexpr char32_t kFirstPlaceholder = 0x100;

// One element for each placeholder.
std::vector<Surroundings> find_surroundings(const Script& script);

}  // namespace millrace::batch
