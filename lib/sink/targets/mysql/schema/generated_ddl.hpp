#pragma once

#include <vector>

#include "changes/record.hpp"

namespace millrace::sink::my {

// The MySQL statements that carry out a `ddl` record: its own, or else statements that are written from its
// structured changes. Throws if these could not leave the same rows as on the source.
std::vector<changes::Ddl> mysql_statements(const changes::Ddl& record, const changes::Start& stream);

}  // namespace millrace::sink::my
