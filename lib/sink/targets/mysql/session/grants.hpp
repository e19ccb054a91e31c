#pragma once

#include <string>
#include <vector>

#include "ddl/grant_statement.hpp"
#include "sink/targets/mysql/session/watched_connection.hpp"

namespace millrace::sink::my {

// Returns the grants of `account`, which is written as in SQL. Without one, they are those of this session
// and its roles.
std::vector<ddl::GrantStatement> show_grants(WatchedConnection& connection, const std::string& account = "");

// These throw if the server may hide from this user what would make a write wrong.
void require_trigger_privilege(WatchedConnection& connection);
void require_all_foreign_keys_visible(WatchedConnection& connection);

}  // namespace millrace::sink::my
