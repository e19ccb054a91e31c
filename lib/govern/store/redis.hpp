#pragma once

#include <memory>

#include "govern/store/redis_url.hpp"
#include "govern/store/store.hpp"

namespace millrace::govern {

std::unique_ptr<Store> open_redis_store(RedisUrl url);

}  // namespace millrace::govern
