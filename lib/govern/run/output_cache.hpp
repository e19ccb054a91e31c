#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>

#include "govern/client/cache_records.hpp"
#include "govern/run/replayable_stdin.hpp"

namespace millrace::govern {

// The stored outputs of one command, in one directory and environment. Each belongs to the part of stdin that
// its run read, which is known only afterwards. So a lookup tries the lengths that earlier runs have read.
class OutputCache {
 public:
  OutputCache(Store& store, std::string name, std::span<const std::string> command, ReplayableStdin& input);

  struct Query {
    Duration younger_than = Duration::max();
    bool extend_expiry = false;
    std::function<bool()> cancelled{};
  };

  // If it finds an output, it takes from stdin what that run took.
  std::optional<CachedOutput> find(const Query& query);

  // The same for calls that are likely to have the same output, of which only one needs to run.
  std::string fill_lock_key();

  // Stores the output of the command that has just ended.
  void add(std::string bytes, Duration ttl, Duration took);

 private:
  std::string key(std::string_view role, std::string_view input) const;
  std::optional<CachedOutput> read(const std::string& key, const Query& query);
  std::optional<CachedOutput> find_among(InputLengths lengths, const Query& query);

  Store& store_;
  const std::string name_;
  std::string call_digest_;  // A digest of all that an output depends on, but for stdin.
  ReplayableStdin& input_;
};

}  // namespace millrace::govern
