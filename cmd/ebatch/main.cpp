#include <algorithm>
#include <utility>

#include "batch/batch.hpp"
#include "batch/run/protocol.hpp"
#include "cli/options.hpp"
#include "cli/program.hpp"
#include "sys/error.hpp"
#include "sys/process/host.hpp"

namespace {

using namespace millrace;
using batch::Settings;
using Text = const std::string&;

// Statuses up to 101 count failed jobs.
constexpr int kOwnErrorStatus = 255;

Text required(Text text) {
  if (text.empty()) sys::fail_usage("the value is empty");
  return text;
}

sys::Duration positive_duration(Text text) {
  const sys::Duration duration = sys::parse_duration(text);
  if (duration == sys::Duration::zero()) sys::fail_usage("the duration must be more than 0");
  return duration;
}

void add_input_options(cli::Options& options, Settings& settings) {
  batch::InputSettings& input = settings.input;
  options.value("-a,--arg-file", "FILE", "Read arguments from FILE; several give all combinations",
                [&](Text path) { input.sources.push_back({.path = required(path)}); });
  options.flag("--link", "Take one argument from each source at a time", input.link);
  const auto set_delimiter = [&input, &settings](Text delimiter) {
    if (std::exchange(settings.has_delimiter, true) && input.format.delimiter != delimiter)
      sys::fail_usage("arguments can end in only one way: give -0 or one -d");
    input.format.delimiter = delimiter;
  };
  options.flag("-0,--null", "Arguments end in NUL", [=] { set_delimiter(std::string(1, '\0')); });
  options.value("-d,--delimiter", "TEXT", "Arguments end in TEXT",
                [=](Text text) { set_delimiter(batch::unescape(required(text))); });
  options.value("-C,--colsep", "REGEX", "Split each line into columns {1}, {2}, ...",
                [&](Text text) { input.format.column_separator = required(text); });
  options.flag("--csv", "The input is CSV", input.format.csv);
  options.value("--header", ":", "The first line names the columns", [&](Text text) {
    if (text != ":") sys::fail_usage("only ':' is supported");
    input.format.header = true;
  });
  options.value("-n,--max-args", "N", "Give each job N arguments",
                [&](Text count) { settings.grouping.rows = sys::parse_count(count); });
  options.value("-N,--max-replace-args", "N", "The same, repeating each word that has {}", [&](Text count) {
    settings.grouping.rows = sys::parse_count(count);
    settings.command.repeats_words = true;
  });
  options.flag("-X", "Give each job as many arguments as fit",
               [&] { settings.grouping.fill = settings.command.repeats_words = true; });
  options.flag("-q,--quote", "The command's words are not shell code", settings.command.quote);
  options.flag("--pipe", "Cut the input into blocks for the jobs' stdin", settings.pipe);
  options.value("--block-size,--block", "SIZE", "The size of those blocks (default 1M)",
                [&](Text size) { settings.block_size = batch::parse_block_size(size); });
}

void add_run_options(cli::Options& options, Settings& settings) {
  // The line that retries failed jobs repeats these.
  const auto value = [&](Text names, Text kind, Text help, cli::Options::Handler handle) {
    options.value(
        names, kind, help, [&settings, name = names.substr(names.rfind(',') + 1), handle](Text text) {
          handle(text);
          settings.invocation.run_options.insert(settings.invocation.run_options.end(), {name, text});
        });
  };
  value("-j,-P,--max-procs,--jobs", "N", "Jobs at a time: N, N%, +N, -N or 0 (default: one for each CPU)",
        [&](Text text) { settings.slots = batch::parse_slots(text, sys::usable_cpus()); });
  value("--retries", "N", "Try a job N times in all; 0 is for ever", [&](Text text) {
    const std::uint64_t tries = sys::parse_count(text);
    settings.tries = tries == 0 ? UINT64_MAX : tries;
  });
  value("--timeout", "DURATION", "End a job that runs this long",
        [&](Text text) { settings.timeout = positive_duration(text); });
  value("--delay", "DURATION", "Leave this long between starts",
        [&](Text text) { settings.delay = sys::parse_duration(text); });
  value("--rate", "N/T", "Start at most N jobs in each T",
        [&](Text text) { settings.rate = govern::parse_rate(text); });
  value("--govern", "NAME", "Apply the policy that govern stores under NAME to each job",
        [&](Text name) { settings.policy = required(name); });
  value("--launcher", "COMMAND", "Run jobs on agents that COMMAND starts; may repeat",
        [&](Text command) { settings.agents.launchers.push_back(required(command)); });
  value("--lease", "DURATION", "Give up an agent that is silent this long (default 10s)", [&](Text text) {
    settings.agents.lease = positive_duration(text);
    settings.has_lease = true;
  });
  options.value("--halt-on-error,--halt", "WHEN", "End the run early, as in soon,fail=1 or now,success=1",
                [&](Text text) { settings.halt = batch::HaltRule::parse(text); });
  options.flag("--fail-fast", "The same as --halt soon,fail=1",
               [&] { settings.halt = batch::HaltRule::parse("soon,fail=1"); });
  options.flag("--dryrun,--dry-run", "Print the commands and run nothing", settings.dry_run);
}

void add_output_options(cli::Options& options, Settings& settings) {
  options.flag("-k,--keep-order", "Print output in the order of the input", settings.keep_order);
  options.flag("--group", "Print a job's output at its end (default)",
               [&] { settings.buffering = batch::Buffering::job; });
  options.flag("--lb,--line-buffer", "Print whole lines as they come",
               [&] { settings.buffering = batch::Buffering::line; });
  options.flag("-u,--ungroup", "Print output as it comes",
               [&] { settings.buffering = batch::Buffering::none; });
  options.flag("--tag", "Start each line with the job's arguments", settings.tag);
  options.flag("--json", "Print one JSON object for each job", [&] {
    settings.json = true;
    settings.invocation.run_options.emplace_back("--json");  // A retry may append to the same file.
  });
  options.value("--output", "FILE", "Write each job's stdout to FILE, exactly once", [&](Text path) {
    settings.output = path == "-" || path == "/dev/stdout" ? "" : required(path);
  });
  options.value("--results", "DIR", "Save each job's output in files", [&](Text path) {
    if (path == "-" || path.ends_with(".csv") || path.ends_with(".tsv") || path.ends_with(".json")) {
      if (path.find('{') == std::string::npos)
        sys::fail_usage("results in one file are not supported: use --json");
    }
    settings.results = required(path);
  });
  options.flag("--bar", "Show a progress bar on the terminal",
               [&] { settings.progress = batch::ProgressStyle::bar; });
  options.flag("--eta", "Show the time left on the terminal",
               [&] { settings.progress = batch::ProgressStyle::eta; });
  options.value("--joblog", "FILE", "Log each finished job; +FILE appends", [&](Text path) {
    settings.appends_to_log = path.starts_with('+');
    settings.log = required(path.substr(settings.appends_to_log ? 1 : 0));
  });
  options.flag("--resume", "Skip the jobs in the log",
               [&] { settings.resuming = std::max(settings.resuming, Settings::Resuming::unfinished); });
  options.flag("--resume-failed", "Skip the jobs that succeeded",
               [&] { settings.resuming = Settings::Resuming::failed_too; });
  options.flag("--rest-only", "Resume although the earlier jobs' output is not there", settings.rest_only);
}

int run(int argc, char** argv) {
  if (argc == 2 && std::string_view(argv[1]) == batch::protocol::kAgentOption) return batch::serve_as_agent();
  Settings settings;
  settings.slots = sys::usable_cpus();
  settings.invocation.words.assign(argv, argv + argc);
  cli::Options options("Run a list of jobs, several at a time.",
                       "[COMMAND...] [::: ARGUMENT...] [:::: FILE...]");
  add_input_options(options, settings);
  add_run_options(options, settings);
  add_output_options(options, settings);
  settings.add_operands(options.parse(argc, argv, cli::Options::Placement::before_operands));
  settings.complete();
  return batch::run_batch(settings);
}

}  // namespace

int main(int argc, char** argv) {
  return cli::run_program("ebatch", [&] { return run(argc, argv); }, {kOwnErrorStatus, kOwnErrorStatus});
}
