#pragma once

#include <memory>

#include "mysql/url.hpp"
#include "sink/target.hpp"

namespace millrace::sink {

// A MySQL or MariaDB server.
std::unique_ptr<Target> make_mysql_target(const mysql::Url& url, const TargetOptions& options);

// Prints to stdout the SQL that would change such a server, which it only reads.
std::unique_ptr<Target> make_mysql_dry_run(const mysql::Url& url, const TargetOptions& options);

}  // namespace millrace::sink
