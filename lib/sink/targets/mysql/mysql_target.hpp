#pragma once

#include <memory>

#include "mysql/url.hpp"
#include "sink/target.hpp"

namespace millrace::sink {

// Returns the target that applies changes to a MySQL or MariaDB server.
std::unique_ptr<Target> make_mysql_target(const mysql::Url& url, const TargetOptions& options);

// Returns the target of --dry-run, which only reads the server and prints the SQL that would change it.
std::unique_ptr<Target> make_mysql_dry_run(const mysql::Url& url, const TargetOptions& options);

}  // namespace millrace::sink
