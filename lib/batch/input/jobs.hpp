#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "batch/input/records.hpp"
#include "batch/job.hpp"

// How rows, or a stream of bytes, are cut into jobs.
namespace millrace::batch {

struct RowGrouping {
  std::optional<std::size_t> rows{};  // The most for one job. 0 takes one row and drops its values.
  bool fill = false;                  // As many as fit, with the last ones shared among the slots.

  bool joins_rows() const { return rows ? *rows > 1 : fill; }
};

// The size of the command for these arguments.
using CommandSizer = std::function<std::size_t(const std::vector<std::string>&)>;

// One job for each row.
std::unique_ptr<JobList> jobs_of_rows(std::unique_ptr<RowSource> rows);

// Puts such jobs together, and takes them apart again. The rows inherit their job's `log_line`.
std::unique_ptr<JobList> grouped(std::unique_ptr<JobList> rows, RowGrouping grouping, unsigned slots,
                                 CommandSizer measure);
std::unique_ptr<JobList> ungrouped(std::unique_ptr<JobList> jobs);

// The members of a job, each as a job of its own.
std::vector<Job> rows_of_job(const Job& job);

struct BlockOptions {
  std::size_t bytes = 1 << 20;           // A block is the whole records that fit, and at least one.
  std::optional<std::size_t> records{};  // Or this many records.
  std::string delimiter = "\n";
  bool header = false;  // The first record starts every block.
};

std::unique_ptr<JobList> jobs_of_blocks(std::vector<std::unique_ptr<sys::Source>> inputs,
                                        BlockOptions block_options);

}  // namespace millrace::batch
