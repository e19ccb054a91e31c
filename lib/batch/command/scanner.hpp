#pragma once

#include <string>
#include <vector>

#include "batch/command/data_flow.hpp"
#include "batch/command/quoting.hpp"
#include "batch/command/word.hpp"

namespace millrace::batch {

// What surrounds a placeholder in a script.
struct QuotingContext {
  std::vector<Quoting> layers{};  // Innermost first. Backticks and sh -c each add one.
  std::string refusal{};          // Why no quoting would do, if so.
  bool numbers_only = false;      // The shell evaluates what stands here, quoted or not.
  bool after_dollar = false;      // ${1} is the shell's own.
  bool is_whole_script = false;   // As in sh -c {}, where the argument is meant to be code.

  // The word of the script that holds it, if that word can be repeated. Otherwise both are 0.
  std::size_t word_begin = 0;
  std::size_t word_end = 0;
};

struct ScanSettings {
  std::size_t placeholders = 0;       // The script's are numbered below this.
  std::vector<std::string> values{};  // What each one stands for, if the scan is for one job.
  bool several_values = true;         // A placeholder may become several words.
  bool shares_environment = true;     // The script will run with our environment variables.
  std::string shell{};                // The path of the one that will run it.
};

struct ScanResult {
  std::vector<QuotingContext> contexts;  // One for each placeholder.
  std::vector<Hazard> hazards;           // Where an argument may be evaluated in spite of its quotes.
};

ScanResult scan(const Script& script, const ScanSettings& settings);

}  // namespace millrace::batch
