#pragma once

#include <string_view>

namespace millrace::mysql {

// Asks for a word that tells a running server from every other, by whatever address it is reached. MariaDB
// has no UUID, and many servers share a server_id. UUID_SHORT() begins with the time of the server's start.
inline constexpr std::string_view kInstanceQuery =
    "SELECT LEFT(SHA2(CONCAT_WS(' ', @@hostname, @@port, @@datadir, UUID_SHORT() >> 24), 256), 16)";

}  // namespace millrace::mysql
