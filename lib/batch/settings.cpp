#include "batch/settings.hpp"

#include <algorithm>
#include <cmath>

#include "sys/error.hpp"
#include "sys/text/text.hpp"

namespace millrace::batch {
namespace {

constexpr unsigned kMostSlots = 100'000;

void refuse_if(bool contradiction, std::string_view why) {
  if (contradiction) sys::fail_usage("{}", why);
}

// --dry-run is not checked, since people add it to a line that is otherwise complete.
void refuse_options_without_effect(const Settings& settings) {
  const std::vector<InputSource>& sources = settings.input.sources;
  const RowFormat& format = settings.input.format;
  const bool reads_no_file = std::ranges::all_of(sources, &std::string::empty, &InputSource::path);
  const auto unpaired = std::ranges::count(sources, false, &InputSource::linked_to_previous);
  const std::size_t launchers = settings.agents.launchers.size();
  refuse_if(sources.front().linked_to_previous, ":::+ and ::::+ need a source before them");
  refuse_if(settings.input.link && unpaired < 2, "--link needs two sources or more");
  refuse_if(reads_no_file && format.is_text() && format.delimiter != "\n",
            "-d does not split the words after ::: (pass them on standard input)");
  refuse_if(settings.grouping.rows == 0 && settings.command.words.empty(), "-n0 and -N0 need a command");
  refuse_if(settings.grouping.rows == 0 && settings.grouping.fill, "-X cannot go with -n0 or -N0");
  refuse_if(settings.block_size && settings.grouping.rows,
            "--block cannot go with -n or -N, which set a block's size in lines");
  refuse_if(settings.has_lease && launchers == 0, "--lease needs --launcher");
  refuse_if(settings.slots < launchers, "each --launcher needs a slot: raise -j to their number or more");
  refuse_if(settings.keep_order && !settings.results.empty() && !settings.json && settings.log.empty(),
            "-k has nothing to put in order, since --results prints nothing");
}

}  // namespace

void Settings::add_operands(const std::vector<std::string>& operands) {
  std::string_view separator;
  for (const std::string& word : operands) {
    if (word == ":::" || word == ":::+" || word == "::::" || word == "::::+") {
      separator = word;
      if (!separator.starts_with("::::"))
        input.sources.push_back({.linked_to_previous = word.ends_with('+')});
      refuse_if(separator.starts_with("::::") && &word == &operands.back(), ":::: needs a file");
    } else if (separator.empty()) {
      command.words.push_back(word);
    } else if (separator.starts_with("::::")) {
      refuse_if(word.empty(), "a file's name after :::: is empty");
      input.sources.push_back({.path = word, .linked_to_previous = separator.ends_with('+')});
    } else {
      input.sources.back().words.push_back(word);
    }
  }
}

void Settings::complete() {
  if (input.sources.empty()) input.sources.push_back({.path = "-"});
  const auto reading_stdin = std::ranges::count(input.sources, "-", &InputSource::path);
  refuse_if(reading_stdin > 1, "standard input can be only one of the sources");
  const RowFormat& format = input.format;
  refuse_if(resuming != Resuming::no && (log.empty() || log == "-"), "--resume needs --joblog FILE");
  refuse_if(rest_only && resuming == Resuming::no, "--rest-only needs --resume or --resume-failed");
  refuse_if(!output.empty() && !results.empty() && !json,
            "--output cannot go with --results, which takes the jobs' output");
  refuse_if(block_size && !pipe, "--block needs --pipe");
  refuse_if(command.quote && command.words.empty(), "-q needs a command");
  refuse_if(json && tag, "--tag cannot go with --json, whose objects name their input");
  refuse_if((json || !results.empty()) && buffering != Buffering::job,
            "--json and --results take a job's whole output: leave out -u and --line-buffer");
  refuse_if(tag && !results.empty(), "--tag cannot go with --results, whose files are not tagged");
  refuse_if(slots == kAsManyAsPossible && !agents.launchers.empty(),
            "--launcher needs a number of agents, not -j0");
  if (pipe) {
    refuse_if(resuming != Resuming::no, "--resume cannot go with --pipe, since a block has no identity");
    refuse_if(command.words.empty(), "--pipe needs a command");
    refuse_if(std::ranges::count(input.sources, "", &InputSource::path) > 0, "--pipe cannot go with :::");
    refuse_if(format.csv || !format.column_separator.empty() || input.link || grouping.fill,
              "--pipe cannot go with --csv, --colsep, --link or -X");
    refuse_if(grouping.rows == 0, "with --pipe, -n and -N need at least one record");
    refuse_if(halt.percent > 0, "with --pipe, --halt cannot take a percentage");
  }
  refuse_options_without_effect(*this);
  command.appends_arguments = !pipe;
  command.shares_environment = agents.launchers.empty();
  invocation.reads_stdin = reading_stdin > 0;
  invocation.can_resume = !log.empty() && log != "-" && !pipe;
}

unsigned parse_slots(std::string_view text, unsigned cpus) {
  if (text == "0") return kAsManyAsPossible;
  const int sign = text.starts_with('+') ? 1 : text.starts_with('-') ? -1 : 0;
  const bool is_percentage = text.ends_with('%');
  const std::string_view digits =
      text.substr(0, text.size() - (is_percentage ? 1 : 0)).substr(sign != 0 ? 1 : 0);
  const bool is_number =
      digits.find_first_not_of(is_percentage ? "0123456789." : "0123456789") == digits.npos;
  const auto number = is_number ? sys::to_number<double>(digits) : std::nullopt;
  if (!number) sys::fail_usage("'{}' is not N, N%, +N, -N or 0", text);
  const double amount = is_percentage ? *number * cpus / 100 : *number;
  const double slots = std::ceil(sign == 0 ? amount : cpus + sign * amount);
  if (slots > kMostSlots) sys::fail_usage("'{}' is past the limit of {} jobs at a time", text, kMostSlots);
  return static_cast<unsigned>(std::max(slots, 1.0));
}

std::size_t parse_block_size(std::string_view text) {
  const bool is_binary = text.size() > 2 && text.ends_with('i');  // Ki, Mi and Gi
  auto size = static_cast<double>(sys::parse_size(text.substr(0, text.size() - (is_binary ? 1 : 0))));
  const std::size_t power = std::string_view("kmgt").find(text.back());
  if (power != std::string_view::npos) size = std::round(size * std::pow(1000.0 / 1024, power + 1));
  refuse_if(size < 1, "a block needs at least one byte");
  return static_cast<std::size_t>(size);
}

}  // namespace millrace::batch
