#include "batch/settings.hpp"

#include <algorithm>

#include "batch/command/shell.hpp"
#include "sys/error.hpp"
#include "sys/process/host.hpp"

namespace millrace::batch {
namespace {

using Resuming = Settings::Resuming;

void refuse_if(bool contradiction, std::string_view why) {
  if (contradiction) sys::fail_usage("{}", why);
}

// --dry-run is not checked, since people add it to a line that is otherwise complete.
void refuse_options_without_effect(const Settings& settings) {
  const std::vector<InputSource>& sources = settings.input.sources;
  const RowFormat& format = settings.input.format;
  const PipeSettings& pipe = settings.pipe;
  const bool reads_no_file = std::ranges::all_of(sources, &std::string::empty, &InputSource::path);
  const auto unpaired = std::ranges::count(sources, false, &InputSource::linked_to_previous);
  const std::size_t launchers = settings.agents.launchers.size();
  refuse_if(sources.front().linked_to_previous, ":::+ and ::::+ need a source before them");
  refuse_if(settings.input.link && unpaired < 2, "--link needs two sources or more");
  refuse_if(reads_no_file && format.is_text() && format.delimiter != "\n",
            "-d does not split the words after ::: (pass them on standard input)");
  refuse_if(settings.grouping.rows == 0 && settings.command.words.empty(), "-n0 and -N0 need a command");
  refuse_if(settings.grouping.rows == 0 && settings.grouping.fill, "-X and -m cannot go with -n0 or -N0");
  refuse_if((pipe.block_size || pipe.record_start || pipe.record_end) && !pipe.enabled,
            "--block, --recstart and --recend need --pipe or --pipepart");
  refuse_if(pipe.blocks_per_slot && !pipe.in_place, "a negative --block needs --pipepart");
  refuse_if(pipe.block_size && settings.grouping.rows,
            "--block cannot go with -n or -N, which set a block's size in records: leave it out");
  refuse_if(settings.has_lease && launchers == 0 && settings.logins.empty(),
            "--lease needs --launcher or --sshlogin");
  refuse_if(settings.slots < launchers, "each --launcher needs a slot: raise -j to their number or more");
  refuse_if(settings.keep_order && !settings.results.empty() && !settings.json && settings.log.empty(),
            "-k has nothing to put in order, since --results prints nothing");
}

void check_output(const Settings& settings) {
  const bool has_results = !settings.results.empty();
  refuse_if(
      settings.resuming != Resuming::no && (settings.log.empty() || settings.log == "-"),
      settings.retries_from_log ? "--retry-failed needs --joblog FILE" : "--resume needs --joblog FILE");
  refuse_if(settings.rest_only && settings.resuming == Resuming::no,
            "--rest-only needs --resume or --resume-failed");
  refuse_if(!settings.output.empty() && has_results && !settings.json,
            "--output cannot go with --results, which takes the jobs' output");
  refuse_if(settings.json && settings.tag, "--tag cannot go with --json, whose objects name their input");
  refuse_if((settings.json || settings.files || has_results) && settings.buffering != Buffering::job,
            "--json, --files and --results take a job's whole output: leave out -u and --line-buffer");
  refuse_if(settings.tag && has_results, "--tag cannot go with --results, whose files are not tagged");
  refuse_if(settings.files && (settings.json || has_results),
            "--files cannot go with --json or --results: choose one");
}

// The log has each job's command, but not its arguments or its input.
void complete_retry_from_log(Settings& settings) {
  refuse_if(
      settings.pipe.enabled || settings.tag || settings.json || !settings.results.empty(),
      "--retry-failed has only the commands in the log, which is not enough for --pipe, --pipepart, --tag, "
      "--json or --results: use --resume-failed");
  settings.resuming = Resuming::failed_too;
  settings.command.words.clear();
  settings.command.quote = false;
  settings.grouping = {};
  settings.lines.reset();
  // Its output is by definition that of only some jobs, unless it adds to the file of --output.
  settings.rest_only |= settings.output.empty();
}

void complete_grouping(Settings& settings) {
  RowGrouping& grouping = settings.grouping;
  refuse_if(settings.xargs_likeness == XargsLikeness::likely && settings.command.words.empty() &&
                (grouping.rows.value_or(0) > 0 || settings.lines),
            "without a command, xargs prints its input and ebatch would run it: add echo, or {} to run it");
  if (settings.lines) {
    refuse_if(grouping.rows && grouping.rows != settings.lines,
              "-L cannot go with -n or -N, except under --pipe");
    grouping.rows = settings.lines;
    settings.command.repeats_words |= !settings.joins_without_context;
    settings.input.format.continues_lines = true;
  }
  // With -s alone, xargs fills its commands and GNU parallel does not.
  if (settings.has_size_limit && !grouping.rows && !settings.has_own_placeholder &&
      !settings.command.words.empty())
    grouping.fill |= settings.xargs_likeness == XargsLikeness::likely;
}

void complete_pipe(Settings& settings) {
  PipeSettings& pipe = settings.pipe;
  const RowFormat& format = settings.input.format;
  const std::vector<InputSource>& sources = settings.input.sources;
  const bool counts_records = settings.grouping.rows || settings.lines;
  refuse_if(settings.command.words.empty(), "--pipe and --pipepart need a command");
  refuse_if(std::ranges::count(sources, "", &InputSource::path) > 0,
            "--pipe and --pipepart cannot go with :::");
  refuse_if(format.csv || !format.column_separator.empty() || settings.input.link || settings.grouping.fill,
            "--pipe and --pipepart cannot go with --csv, --colsep, --link, -m or -X");
  refuse_if(
      format.skips_blank_rows || format.trim || !format.end_marker.empty(),
      "--pipe and --pipepart pass their input on as it is: in place of -r, -E or --trim, filter it with sed");
  refuse_if(settings.grouping.rows == 0 || settings.lines == 0,
            "with --pipe, -n, -N and -L need at least one record");
  refuse_if(counts_records && pipe.record_end == "" && pipe.record_start.value_or("").empty(),
            "-n, -N and -L cannot count records that have no separator: set --block to their size");
  if (pipe.in_place) {
    refuse_if(std::ranges::count(sources, "-", &InputSource::path) > 0,
              "--pipepart needs a file after -a or ::::, and --pipe reads standard input");
    refuse_if(counts_records,
              "--pipepart does not count records: set --block, or use -n, -N or -L with --pipe");
    if (std::exchange(pipe.round_robin, false)) {
      pipe.block_size.reset();
      pipe.blocks_per_slot = 1;
    }
    return;
  }
  refuse_if(settings.resuming != Resuming::no,
            "--resume cannot go with --pipe, since a stream cannot be read again: save it, and use "
            "--pipepart -a FILE");
  refuse_if(settings.halt.percent > 0, "with --pipe, --halt cannot take a percentage: use --pipepart");
  refuse_if(settings.shuffles, "--shuf cannot go with --pipe: use --pipepart");
  if (!pipe.round_robin) return;
  refuse_if(settings.tries > 1 || !settings.policy.empty() || settings.host.free_memory > 0 ||
                !settings.host.max_load.empty() || !settings.agents.launchers.empty() ||
                !settings.logins.empty() || pipe.delivery == InputDelivery::file,
            "the jobs of --pipe --round-robin all run at once, here, and read a stream only once: for "
            "--retries, --govern, --load, --memfree, --launcher, --sshlogin or --cat, leave out "
            "--round-robin or use --pipepart");
}

void complete_hosts(Settings& settings) {
  std::vector<Launcher>& launchers = settings.agents.launchers;
  const std::vector<SshLogin>& logins = settings.logins;
  const bool is_remote = !launchers.empty() || !std::ranges::all_of(logins, &SshLogin::is_local);
  refuse_if(!launchers.empty() && !logins.empty(),
            "--sshlogin cannot go with --launcher: write --launcher 'ssh HOST'");
  refuse_if(settings.slots == kAsManyAsPossible && is_remote,
            "--launcher and --sshlogin need a number of agents, not -j0");
  const bool mirrors_directory = settings.command.directory == ".";
  if (mirrors_directory) settings.command.directory.clear();
  settings.command.shares_environment = !is_remote;
  settings.host.shell = choose_shell();
  if (logins.empty() || settings.slots == kAsManyAsPossible) return;
  launchers = launchers_for(logins, settings.jobs, mirrors_directory,
                            settings.dry_run ? std::nullopt : std::optional(settings.agents.lease));
  settings.slots = static_cast<unsigned>(launchers.size());
  if (!is_remote) launchers.clear();
}

}  // namespace

void Settings::add_operands(const std::vector<std::string>& operands) {
  enum class Section { command, words, files };
  Section section = Section::command;
  bool is_linked = false;
  for (const std::string& word : operands) {
    const bool starts_words = word == argument_separator || word == argument_separator + '+';
    if (starts_words || word == "::::" || word == "::::+") {
      section = starts_words ? Section::words : Section::files;
      is_linked = word != argument_separator && word != "::::";
      xargs_likeness = XargsLikeness::none;
      if (starts_words) input.sources.push_back({.linked_to_previous = is_linked});
      refuse_if(!starts_words && &word == &operands.back(), ":::: needs a file");
    } else if (section == Section::command) {
      command.words.push_back(word);
    } else if (section == Section::files) {
      refuse_if(word.empty(), "a file's name after :::: is empty");
      input.sources.push_back({.path = word, .linked_to_previous = is_linked});
    } else {
      input.sources.back().words.push_back(word);
    }
  }
}

void Settings::complete() {
  if (input.sources.empty()) input.sources.push_back({.path = "-"});
  const auto reading_stdin = std::ranges::count(input.sources, "-", &InputSource::path);
  refuse_if(reading_stdin > 1, "standard input can be only one of the sources");
  refuse_if(command.quote && command.words.empty(), "-q needs a command");
  if (tags_with_arguments && !tag) tag = command.syntax.whole_argument;
  slots = parse_slots(jobs, sys::usable_cpus());
  if (retries_from_log) complete_retry_from_log(*this);
  check_output(*this);
  pipe.enabled ? complete_pipe(*this) : complete_grouping(*this);
  refuse_options_without_effect(*this);
  if (has_own_placeholder && xargs_likeness == XargsLikeness::likely)
    xargs_likeness = XargsLikeness::replacing;
  if (!has_own_placeholder) {
    const std::size_t rows = grouping.fill ? kLongestCommand : grouping.rows.value_or(1);
    xargs_likeness = likeness_with_placeholders(command.words, rows * input.sources.size(), xargs_likeness);
  }
  if (!command.quote)
    command.quote = are_words_for_xargs(command.words, command.syntax.whole_argument, xargs_likeness);
  // xargs -I appends no argument, so that it can repeat a command once for each line.
  const bool is_xargs_replace = xargs_likeness == XargsLikeness::replacing;
  command.appends_arguments =
      pipe.enabled ? pipe.delivery != InputDelivery::standard_input : !is_xargs_replace;
  invocation.reads_stdin = reading_stdin > 0 && !retries_from_log;
  invocation.can_resume = !log.empty() && log != "-" && (!pipe.enabled || pipe.in_place);
  invocation.retries_failures = resuming == Resuming::failed_too;
  complete_hosts(*this);
}

}  // namespace millrace::batch
