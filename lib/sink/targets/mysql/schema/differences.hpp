#pragma once

#include <string>

#include "ddl/table.hpp"

// Compares the target's definition of a table with the source's. Each function describes the first difference
// that could change a value or hide one, or returns nothing. Indexes do not count: one that is missing
// changes no row, and one too many rejects rows aloud. Nor does a character set or collation that is not
// known.
namespace millrace::sink::my {

struct ServerFlavors {
  bool is_source_mariadb = false;
  bool is_target_mariadb = false;

  bool differ() const { return is_source_mariadb != is_target_mariadb; }
};

// For two results of one statement.
std::string difference_in_result(const ddl::Table& source, const ddl::Table& target, ServerFlavors flavors);

// For a table that the user made, which may have wider columns and more of them.
std::string difference_in_existing(const ddl::Table& source, const ddl::Table& target, ServerFlavors flavors);

// The foreign keys that change a child's rows, which the binlog leaves to the target.
std::string difference_in_cascades(const ddl::Table& source, const ddl::Table& target);

}  // namespace millrace::sink::my
