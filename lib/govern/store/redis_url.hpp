#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "govern/store/time.hpp"

namespace millrace::govern {

// The parts of a redis:// URL in $GOVERN_STORE.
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

}  // namespace millrace::govern
