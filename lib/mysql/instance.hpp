#pragma once

#include <string_view>

namespace millrace::mysql {

// Returns an identifier of the running server that is the same through any address. MariaDB has no server
// UUID, and many servers share a server_id. The high bits of UUID_SHORT() hold the server's start time.
inline constexpr std::string_view kInstanceQuery =
    "SELECT LEFT(SHA2(CONCAT_WS(' ', @@hostname, @@port, @@datadir, UUID_SHORT() >> 24), 256), 16)";

}  // namespace millrace::mysql
