#pragma once

#include <string>
#include <vector>

#include "mysql/url.hpp"
#include "source/column_pattern.hpp"
#include "sys/io/stream.hpp"
#include "sys/text/units.hpp"

namespace millrace::sink {

// The settings of row-sink --verify.
struct VerifyOptions {
  std::string task;
  // The columns to leave out of the comparison.
  std::vector<source::ColumnPattern> skipped;
  sys::Duration patience;  // How long to wait for a running task that does not advance.
};

// Compares the task's tables, writes a line for each difference, and returns whether all was compared
// and found equal. It changes nothing and takes no lock on either server.
bool verify_task(const mysql::Url& source, const mysql::Url& target, const VerifyOptions& options,
                 sys::Sink& output);

}  // namespace millrace::sink
