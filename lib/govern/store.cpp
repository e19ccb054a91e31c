#include "govern/store.hpp"

#include <cstdlib>

#include "govern/format.hpp"
#include "govern/store/kinds.hpp"
#include "sys/home.hpp"

namespace millrace::govern {
namespace {

// Not $XDG_STATE_HOME: cron does not set it, and two stores would be two locks.
std::string state_directory() {
  const auto directory = sys::default_state_directory();
  if (!directory) throw StoreError("this user has no home directory: set HOME");
  return *directory;
}

}  // namespace

Instant wall_clock() { return std::chrono::system_clock::now().time_since_epoch(); }

std::unique_ptr<Store> open_store() {
  const char* chosen = std::getenv("GOVERN_STORE");
  const std::string place = chosen == nullptr ? "" : chosen;
  if (place.empty()) return open_directory_store(state_directory() + "/govern");
  // A mistyped URL must not become a directory, which would be a private store that excludes no other host.
  if (place.find("://") == place.npos && !place.starts_with("redis:")) return open_directory_store(place);
  const RedisUrl url = parse_redis_url(place);
  const std::string copy = fmt::format("{}/govern-copies/{}", state_directory(), digest(url.describe()));
  return with_local_copy(open_redis_store(url), open_directory_store(copy));
}

}  // namespace millrace::govern
