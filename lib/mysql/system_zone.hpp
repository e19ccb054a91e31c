#pragma once

#include <string>
#include <string_view>

namespace millrace::mysql {

// Returns a query that identifies a server's time zone SYSTEM, since names such as CST are ambiguous. The
// result is an offset such as "+02:00" if the zone has only one within the range of a TIMESTAMP. Otherwise it
// is "rules" and a hash of the offsets on every sixth day, which is equal on all machines in that zone.
std::string system_zone_query();

inline bool is_offset(std::string_view zone) { return zone.starts_with('+') || zone.starts_with('-'); }

}  // namespace millrace::mysql
