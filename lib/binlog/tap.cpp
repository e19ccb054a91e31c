#include "binlog/tap.hpp"

#include <ctime>
#include <thread>

#include "changes/codec/record_fields.hpp"
#include "changes/codec/record_parser.hpp"
#include "source/stop.hpp"
#include "sys/time/clock.hpp"

namespace millrace::binlog {
namespace {

// Short, since a signal handler can ask for a stop but cannot wake anyone.
constexpr auto kPauseTick = std::chrono::milliseconds(50);

std::string_view op_of(std::string_view line) {
  line.remove_prefix(std::string_view(R"({"op":")").size());
  return line.substr(0, line.find('"'));
}

}  // namespace

void Tap::write(std::string_view lines) {
  while (is_paused_ && !source::stop_requested()) {
    output_.flush();
    std::this_thread::sleep_for(kPauseTick);
  }
  output_.write(lines);
  bytes_ += lines.size();
  count(lines);
}

void Tap::count(std::string_view lines) {
  const std::lock_guard lock(mutex_);
  std::string_view last_commit;
  while (!lines.empty()) {
    const std::string_view line = lines.substr(0, lines.find('\n'));
    lines.remove_prefix(line.size() + 1);
    const std::string_view op = op_of(line);
    if (op == "commit") {
      last_commit = line;
    } else if (op == "start") {
      const changes::Start start = changes::parse_start(changes::Json::parse(line));
      progress_.is_copying = start.is_snapshot;
      progress_.expected_rows = start.expected_rows;
      if (!start.is_snapshot) progress_.position = start.position;
    } else if (op != "table" && op != "ddl" && op != "end") {
      ++progress_.rows;
    }
  }
  if (last_commit.empty()) return;
  const changes::Json commit = changes::Json::parse(last_commit);
  progress_.position = commit["position"].text;
  progress_.source_time = commit["time"].text;
  progress_.is_copying = false;
}

source::Progress Tap::progress() const {
  const std::lock_guard lock(mutex_);
  source::Progress progress = progress_;
  progress.is_paused = is_paused_;
  return progress;
}

cli::Metrics Tap::read() const {
  cli::Metrics metrics("millrace_fetch");
  progress().report(metrics, std::time(nullptr));
  metrics.counter("bytes", "Bytes of the stream, before masks and formats.", static_cast<double>(bytes_));
  return metrics;
}

control::Handlers Tap::controls() {
  return {.read = [this] { return read(); },
          .set_paused = [this](bool paused) { is_paused_ = paused; },
          .stop = source::request_stop,
          .progress =
              [this, line = source::ProgressLine()]() mutable {
                return line.describe(progress(), sys::now(), std::time(nullptr));
              }};
}

}  // namespace millrace::binlog
