#pragma once

#include <string>
#include <string_view>

namespace millrace::mysql {

// Asks what the time zone SYSTEM is on a server's machine, whose name for it, such as CST, is ambiguous. The
// answer is an offset such as "+02:00" if the zone has no other in the range of a TIMESTAMP. Otherwise it is
// "rules" and a digest of the offsets on every sixth day, which another machine in that zone gives too.
std::string system_zone_query();

inline bool is_offset(std::string_view zone) { return zone.starts_with('+') || zone.starts_with('-'); }

}  // namespace millrace::mysql
