#include "source/stop.hpp"

#include <atomic>

#include "sys/process/signals.hpp"

namespace millrace::source {
namespace {

std::atomic<bool> is_requested;

}  // namespace

void stop_on_signals() {
  sys::handle_once({SIGTERM, SIGINT}, [](int) { request_stop(); });
}

void request_stop() { is_requested.store(true, std::memory_order_relaxed); }
bool stop_requested() { return is_requested.load(std::memory_order_relaxed); }

}  // namespace millrace::source
