#include "cli/terminal.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <mutex>
#include <utility>
#include <vector>

#include "cli/program.hpp"
#include "sys/error.hpp"
#include "sys/io/fd.hpp"
#include "sys/time/clock.hpp"

namespace millrace::cli {
namespace {

constexpr std::string_view kEraseLine = "\r\x1b[K";
constexpr std::chrono::milliseconds kRedrawInterval{100};

// The state of stderr, which all threads share.
struct {
  std::mutex mutex;
  bool shows_progress = false;
  sys::Time drawn_at;
  std::vector<std::pair<std::string, std::string>> replacements;
} screen;

void write_stderr(std::string_view text) {
  try {
    sys::write_all(STDERR_FILENO, text, "standard error");
  } catch (const sys::SystemError&) {
    // There is nowhere left to report it.
  }
}

void erase_progress() {
  if (std::exchange(screen.shows_progress, false)) write_stderr(kEraseLine);
}

std::size_t terminal_width() {
  winsize size{};
  return ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

void say(std::string_view message) {
  const std::lock_guard lock(screen.mutex);
  erase_progress();
  std::string text(message);
  for (const auto& [secret, shown] : screen.replacements) {
    for (auto at = text.find(secret); at != std::string::npos; at = text.find(secret, at + shown.size())) {
      text.replace(at, secret.size(), shown);
    }
  }
  write_stderr(fmt::format("{}: {}\n", program_name(), text));
}

void replace_in_messages(std::string secret, std::string shown) {
  const std::lock_guard lock(screen.mutex);
  screen.replacements.emplace_back(std::move(secret), std::move(shown));
}

bool stderr_is_terminal() {
  static const bool is_terminal = ::isatty(STDERR_FILENO) == 1;
  return is_terminal;
}

bool ProgressLine::due() const {
  if (!stderr_is_terminal()) return false;
  const std::lock_guard lock(screen.mutex);
  return sys::now() - screen.drawn_at >= kRedrawInterval;
}

void ProgressLine::show(std::string_view text) {
  if (!stderr_is_terminal()) return;
  const std::lock_guard lock(screen.mutex);
  // A line that wraps could not be erased.
  write_stderr(fmt::format("{}{}", kEraseLine, text.substr(0, terminal_width() - 1)));
  screen.shows_progress = true;
  screen.drawn_at = sys::now();
}

void ProgressLine::erase() {
  const std::lock_guard lock(screen.mutex);
  erase_progress();
}

std::string describe_progress(std::uint64_t done, std::uint64_t total, std::string_view things,
                              sys::Duration elapsed) {
  std::string text =
      total > 0 ? fmt::format("{}/{} {}", done, total, things) : fmt::format("{} {}", done, things);
  if (done == 0 || elapsed <= sys::Duration::zero()) return text;
  const double rate = static_cast<double>(done) / std::chrono::duration<double>(elapsed).count();
  text += fmt::format(", {:.{}f}/s", rate, rate < 10 ? 1 : 0);
  if (total <= done) return text;
  const std::chrono::duration<double> left(static_cast<double>(total - done) / rate);
  return fmt::format("{}, {} left", text,
                     sys::format_duration(std::chrono::ceil<std::chrono::seconds>(left)));
}

}  // namespace millrace::cli
