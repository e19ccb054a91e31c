#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "govern/store/store.hpp"

// The implementations of Store.
namespace millrace::govern {

using Clock = std::function<Instant()>;
Instant wall_clock();

struct DirectorySettings {
  std::string path;
  bool create = false;    // Whether a missing directory is created, or is an error.
  std::string backups{};  // Where its Backup is kept, if anywhere.
  std::string home{};     // For HolderLocks.
  Clock clock = wall_clock;
};

std::unique_ptr<Store> open_directory_store(DirectorySettings settings);

struct RedisUrl {
  std::string host;
  int port = 6379;
  std::string user;
  std::string password;
  std::uint64_t database = 0;
  Duration lease = std::chrono::seconds(30);

  // Without the password.
  std::string describe() const;
};

// redis://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE][?lease=DURATION]
// Throws a UsageError that quotes none of it.
RedisUrl parse_redis_url(std::string_view text);
std::unique_ptr<Store> open_redis_store(RedisUrl url);

// Keeps in `copy` all that it sees of `shared`, works on that during an outage, and restores from it what
// `shared` has lost.
std::unique_ptr<Store> with_local_copy(std::unique_ptr<Store> shared, std::unique_ptr<Store> copy);

}  // namespace millrace::govern
