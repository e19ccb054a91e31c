#include "batch/output/status.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <climits>

#include "batch/output/capture.hpp"
#include "sys/atomic_file.hpp"
#include "sys/error.hpp"
#include "sys/files.hpp"
#include "sys/process.hpp"
#include "sys/text.hpp"

namespace millrace::batch {
namespace {

using namespace std::chrono_literals;

constexpr std::uint64_t kListedFailures = 20;
constexpr std::uint64_t kLongestRetryLine = 1000;
constexpr std::size_t kBarWidth = 20;

std::string describe(ProgressStyle style, Counts counts, sys::Duration elapsed) {
  std::string text = cli::describe_progress(counts.done, counts.total, "jobs", elapsed);
  if (counts.failed > 0) text += fmt::format(", {} failed", counts.failed);
  if (style != ProgressStyle::bar || counts.total == 0) return text;
  const std::string filled(counts.done * kBarWidth / counts.total, '#');
  return fmt::format("{:3}% [{:.<{}}] {}", counts.done * 100 / counts.total, filled, kBarWidth, text);
}

std::string as_line(std::vector<std::string> words) {
  for (std::string& word : words) word = sys::shell_quote(word);
  return sys::join(words, " ");
}

mode_t file_type(int fd) {
  struct stat status{};
  return ::fstat(fd, &status) == 0 ? status.st_mode & S_IFMT : 0;
}

// Such as " < jobs.txt", if `fd` is a file.
std::string redirection(std::string_view arrow, int fd) {
  char path[PATH_MAX];
  const ssize_t size = ::readlink(fmt::format("/proc/self/fd/{}", fd).c_str(), path, sizeof path);
  if (size <= 0 || file_type(fd) != S_IFREG) return "";
  return fmt::format(" {} {}", arrow, sys::shell_quote({path, static_cast<std::size_t>(size)}));
}

std::string state_directory() {
  const char* state = std::getenv("XDG_STATE_HOME");
  const char* home = std::getenv("HOME");
  if (state != nullptr && *state == '/') return fmt::format("{}/millrace", state);
  return fmt::format("{}/.local/state/millrace", home != nullptr ? home : ".");
}

}  // namespace

bool shows_progress(ProgressStyle style) {
  return cli::stderr_is_terminal() &&
         (style != ProgressStyle::unobtrusive || file_type(STDOUT_FILENO) != S_IFIFO);
}

Progress::Progress(ProgressStyle style, Printer& printer, std::function<Counts()> count)
    : thread_([this, style, &printer, count = std::move(count), began = now()] {
        if (style == ProgressStyle::unobtrusive && !done_.sleep(1s)) return;
        do {
          printer.show_progress(describe(style, count(), now() - began));
        } while (done_.sleep(100ms));
        if (style != ProgressStyle::unobtrusive)
          printer.show_progress(describe(style, count(), now() - began));
        cli::ProgressLine::erase();
      }) {}

void FailureList::add(const Job& job, const Task& task, const Outcome& outcome) {
  if (++count_ <= kListedFailures) {
    const sys::Termination ended{outcome.exit_code, outcome.signal};
    first_lines_ += fmt::format("\n  job {} {}: {}", job.seq, ended.describe(), excerpt(task.command));
  }
  if (task.input.empty() && job.defect.empty())
    commands_.append({task.command.c_str(), task.command.size() + 1});
}

void FailureList::report(const Invocation& invocation, std::uint64_t done) const {
  if (count_ == 0) return;
  const std::string more =
      count_ > kListedFailures ? fmt::format("\n  and {} more", count_ - kListedFailures) : "";
  cli::say(fmt::format("{} of {} jobs failed:{}{}", count_, done, first_lines_, more));
  const std::string output = redirection(">>", STDOUT_FILENO);
  if (invocation.can_resume) {
    std::vector<std::string> words = invocation.words;
    if (std::ranges::count(words, "--resume-failed") == 0) words.insert(words.begin() + 1, "--resume-failed");
    const std::string input = invocation.reads_stdin ? redirection("<", STDIN_FILENO) : "";
    cli::say(fmt::format("to retry them{}:\n  {}{}{}",
                         invocation.reads_stdin && input.empty() ? ", pipe the same input to" : "",
                         as_line(words), input, output));
  } else if (!commands_.empty()) {
    cli::say(fmt::format("to retry them:\n  {}{}", line_with_commands(invocation), output));
  }
}

std::string FailureList::line_with_commands(const Invocation& invocation) const {
  std::vector<std::string> words = invocation.run_options;
  words.insert(words.begin(), invocation.words.front());
  const std::string first = commands_.read_at(0, kLongestRetryLine);
  const auto is_control = [](unsigned char c) { return c != 0 && c < ' '; };
  if (first.size() == commands_.size() && std::ranges::none_of(first, is_control)) {
    words.emplace_back(":::");
    for (const auto command : sys::split({first.data(), first.size() - 1}, '\0')) words.emplace_back(command);
    return as_line(words);
  }
  sys::make_directories(state_directory(), 0700);
  sys::AtomicFile file(state_directory() + "/ebatch-failed", 0600);
  commands_.read([&file](std::string_view block) { file.write(block); });
  file.commit(sys::AtomicFile::Survives::process_crash);
  words.insert(words.end(), {"-0", "-a", file.path()});
  return as_line(words);
}

}  // namespace millrace::batch
