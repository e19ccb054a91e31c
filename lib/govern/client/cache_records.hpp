#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "govern/store/store.hpp"

// The records of --cache. Each is kept a day longer than it is `ttl`, for the switch `cached`. Reading
// with `extend_expiry` keeps it from expiring while that switch depends on it.
namespace millrace::govern {

inline constexpr std::size_t kLargestCachedOutput = 16 << 20;

// The key of a record that belongs to `name` and depends on `parts`.
std::string cache_key(std::string_view name, std::string_view parts);

struct CachedOutput {
  std::string bytes;
  std::uint64_t input_consumed = 0;  // How far the run moved its stdin.
  Duration age{};
};

void write_output(Store& store, const std::string& key, const CachedOutput& output, Duration ttl);
std::optional<CachedOutput> read_output(Store& store, const std::string& key, bool extend_expiry = false);

// How much of their stdin the runs of one command have read. It tells a later call which parts of its own
// stdin may be the key of an output.
struct InputLengths {
  std::vector<std::uint64_t> partial{};  // Of the latest runs that did not meet the end.
  std::optional<std::uint64_t> whole{};  // The longest of those that did.
  bool file = false;                     // Whether a run has read a regular file.
  Duration took{};                       // The latest run.
};

void add_input_lengths(Store& store, const std::string& key, const InputLengths& more, Duration ttl);
InputLengths read_input_lengths(Store& store, const std::string& key, bool extend_expiry = false);

// Removes all these records of `name`, and tells whether there were any.
bool remove_outputs(Store& store, std::string_view name);

}  // namespace millrace::govern
