#include "batch/output/progress.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "sys/error.hpp"

namespace millrace::batch {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kBarWidth = 20;

std::string describe(ProgressStyle style, JobCounts counts, sys::Duration elapsed) {
  std::string text = cli::describe_progress(counts.done, counts.total, "jobs", elapsed);
  if (counts.failed > 0) text += fmt::format(", {} failed", counts.failed);
  if (style != ProgressStyle::bar || counts.total == 0) return text;
  const std::string filled(counts.done * kBarWidth / counts.total, '#');
  return fmt::format("{:3}% [{:.<{}}] {}", counts.done * 100 / counts.total, filled, kBarWidth, text);
}

bool stdout_is_pipe() {
  struct stat status{};
  return ::fstat(STDOUT_FILENO, &status) == 0 && S_ISFIFO(status.st_mode);
}

}  // namespace

bool shows_progress(ProgressStyle style) {
  return cli::stderr_is_terminal() && (style != ProgressStyle::unobtrusive || !stdout_is_pipe());
}

ProgressDisplay::ProgressDisplay(ProgressStyle style, OutputPrinter& printer,
                                 std::function<JobCounts()> count)
    : thread_([this, style, &printer, count = std::move(count), began = sys::now()] {
        if (style == ProgressStyle::unobtrusive && !done_.sleep(1s)) return;
        do {
          printer.show_progress(describe(style, count(), sys::now() - began));
        } while (done_.sleep(100ms));
        if (style != ProgressStyle::unobtrusive)
          printer.show_progress(describe(style, count(), sys::now() - began));
        cli::ProgressLine::erase();
      }) {}

}  // namespace millrace::batch
