#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "batch/command/template.hpp"
#include "batch/halt.hpp"
#include "batch/input/jobs.hpp"
#include "batch/input/sources.hpp"
#include "batch/output/capture.hpp"
#include "batch/output/failures.hpp"
#include "batch/output/progress.hpp"
#include "batch/run/agent_pool.hpp"
#include "govern/limits/rate.hpp"

namespace millrace::batch {

inline constexpr unsigned kAsManyAsPossible = 0;

// The parsed command line of ebatch, which configures a whole run. ebatch(1) describes each option.
struct Settings {
  // Whether the run skips the jobs in the job log: no, all (--resume), or the successful (--resume-failed).
  enum class Resuming { no, unfinished, failed_too };

  InputSettings input;
  RowGrouping grouping;
  bool pipe = false;
  std::optional<std::size_t> block_size;
  TemplateSettings command;

  unsigned slots = 1;
  AgentSettings agents;
  bool has_lease = false;      // --lease was given.
  bool has_delimiter = false;  // -0 or -d was given.
  HaltRule halt;
  std::uint64_t tries = 1;
  std::optional<sys::Duration> timeout;
  sys::Duration delay{};
  std::optional<govern::Rate> rate;
  std::string policy;  // The name for --govern.
  bool dry_run = false;

  Buffering buffering = Buffering::job;
  bool keep_order = false;
  bool tag = false;
  bool json = false;
  std::string results;
  std::string output;  // Empty: standard output.
  ProgressStyle progress = ProgressStyle::unobtrusive;

  std::string log;
  bool appends_to_log = false;
  Resuming resuming = Resuming::no;
  // --rest-only: resume even though the earlier jobs' output is missing.
  bool rest_only = false;
  Invocation invocation;

  // Parses the operands: the command template, and the ::: and :::: sources.
  void add_operands(const std::vector<std::string>& operands);

  // Refuses options that contradict each other, and fills in what follows from them.
  void complete();
};

// Parses the value of -j: N, N%, +N, -N or 0.
unsigned parse_slots(std::string_view text, unsigned cpus);

// Parses a size in which k, m and g are powers of 1000, as in GNU parallel.
std::size_t parse_block_size(std::string_view text);

}  // namespace millrace::batch
