#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "govern/store/store.hpp"

// The records of --cache. Each is kept for a day past its `ttl`, so that "govern cached" has something to
// serve. Reading with `extend_expiry` keeps a record alive while that switch is set.
namespace millrace::govern {

inline constexpr std::size_t kLargestCachedOutput = 16 << 20;

// The key of a record that belongs to `name` and depends on `parts`.
std::string cache_key(std::string_view name, std::string_view parts);

// The stdout of a successful command, which --cache prints in place of running the command again.
struct CachedOutput {
  std::string bytes;
  std::uint64_t input_consumed = 0;  // How many bytes of stdin the run consumed.
  Duration age{};
};

void write_output(Store& store, const std::string& key, const CachedOutput& output, Duration ttl);
std::optional<CachedOutput> read_output(Store& store, const std::string& key, bool extend_expiry = false);

// How much stdin the earlier runs of one command read. A later call hashes that much of its own stdin to look
// up an output.
struct InputLengths {
  std::vector<std::uint64_t> partial{};  // For recent runs that stopped before the end of stdin.
  std::optional<std::uint64_t> whole{};  // The longest among runs that read to the end.
  bool file = false;                     // Whether a run has read a regular file.
  Duration took{};                       // How long the latest run took.
};

void add_input_lengths(Store& store, const std::string& key, const InputLengths& more, Duration ttl);
InputLengths read_input_lengths(Store& store, const std::string& key, bool extend_expiry = false);

// Removes all cache records of `name`. False if there were none.
bool remove_outputs(Store& store, std::string_view name);

}  // namespace millrace::govern
