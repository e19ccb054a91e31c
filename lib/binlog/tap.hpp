#pragma once

#include <atomic>
#include <mutex>

#include "control/server.hpp"
#include "source/progress.hpp"
#include "sys/io/stream.hpp"

namespace millrace::binlog {

// Watches the lines of a changes::Writer on their way out, and holds them up during a pause. To the source,
// a pause is a reader that has stalled.
class Tap final : public sys::Sink {
 public:
  explicit Tap(sys::Sink& output) : output_(output) {}

  void write(std::string_view lines) override;
  void flush() override { output_.flush(); }

  control::Handlers controls();

 private:
  void count(std::string_view lines);
  source::Progress progress() const;
  cli::Metrics read() const;

  sys::Sink& output_;
  std::atomic<bool> is_paused_ = false;
  std::atomic<std::uint64_t> bytes_ = 0;
  mutable std::mutex mutex_;
  source::Progress progress_;
};

}  // namespace millrace::binlog
