#include "mapreduce/coordinator/interrupts.hpp"

#include <unistd.h>

#include <csignal>

namespace millrace::mapreduce {
namespace {

Activity process_activity;
volatile std::sig_atomic_t caught = 0;

}  // namespace

void catch_interrupts() {
  struct sigaction action{};
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  action.sa_handler = [](int number) {
    caught = number;
    process_activity.cancel();
  };
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction before{};
    ::sigaction(number, nullptr, &before);
    if (before.sa_handler != SIG_IGN) ::sigaction(number, &action, nullptr);
  }
}

Activity& interrupts() { return process_activity; }

void die_of_interrupt() {
  std::raise(caught);
  ::_exit(128 + caught);
}

}  // namespace millrace::mapreduce
