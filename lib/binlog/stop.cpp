#include "binlog/stop.hpp"

#include <atomic>
#include <csignal>

#include "sys/error.hpp"

namespace millrace::binlog {
namespace {

std::atomic<bool> is_requested;

}  // namespace

void stop_on_signals() {
  struct sigaction action = {};
  action.sa_handler = [](int) { request_stop(); };
  action.sa_flags = static_cast<int>(SA_RESTART | SA_RESETHAND);
  for (const int signal : {SIGTERM, SIGINT}) {
    if (::sigaction(signal, &action, nullptr) != 0) sys::fail_errno("handle signal {}", signal);
  }
}

void request_stop() { is_requested.store(true, std::memory_order_relaxed); }
bool stop_requested() { return is_requested.load(std::memory_order_relaxed); }

}  // namespace millrace::binlog
