#pragma once

#include "mysql/connection.hpp"
#include "source/filter.hpp"

namespace millrace::binlog::snapshot {

// Throws if a copy would silently lack tables that the user meant, or have one that was meant to be left out:
// because a glob is misspelt, or because the source hides from this user tables that the filter may take.
void require_visible_tables(mysql::Connection& source, const source::Filter& filter);

// Throws if a wildcard could take routines that the source does not list for this user.
void require_visible_routines(mysql::Connection& source, const source::Filter& filter);

}  // namespace millrace::binlog::snapshot
