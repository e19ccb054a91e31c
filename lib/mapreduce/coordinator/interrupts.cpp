#include "mapreduce/coordinator/interrupts.hpp"

#include "sys/process/signals.hpp"

namespace millrace::mapreduce {
namespace {

ProgressReporter process_activity;
volatile std::sig_atomic_t caught = 0;

}  // namespace

void catch_interrupts() {
  sys::handle_once(sys::unless_ignored({SIGINT, SIGTERM, SIGHUP}), [](int number) {
    caught = number;
    process_activity.cancel();
  });
}

ProgressReporter& interrupts() { return process_activity; }

void die_of_interrupt() { sys::die_of(caught); }

}  // namespace millrace::mapreduce
