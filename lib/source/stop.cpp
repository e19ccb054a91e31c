#include "source/stop.hpp"

#include <poll.h>
#include <unistd.h>

#include <atomic>

#include "sys/error.hpp"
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

void throw_if_reader_left() {
  pollfd output{STDOUT_FILENO, 0, 0};
  if (::poll(&output, 1, 0) > 0 && (output.revents & POLLERR) != 0) throw sys::ClosedOutput();
}

}  // namespace millrace::source
