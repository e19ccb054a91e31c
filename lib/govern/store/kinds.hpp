#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "govern/store.hpp"

// The implementations of Store.
namespace millrace::govern {

using Clock = std::function<Instant()>;
Instant wall_clock();

// The directory is created on first use.
std::unique_ptr<Store> open_directory_store(std::string path, Clock clock = wall_clock);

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

// Keeps in `copy` all that it sees of `shared`, and works on that during an outage.
std::unique_ptr<Store> with_local_copy(std::unique_ptr<Store> shared, std::unique_ptr<Store> copy);

}  // namespace millrace::govern
