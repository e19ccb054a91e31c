#include "batch/stop.hpp"

#include <poll.h>
#include <sys/eventfd.h>

#include "sys/error.hpp"

namespace millrace::batch {

WaitableFlag::WaitableFlag() : event_(::eventfd(0, EFD_CLOEXEC)) {
  if (!event_) sys::fail_errno("create an eventfd");
}

void WaitableFlag::raise() {
  if (!raised_.exchange(true) && ::eventfd_write(fd(), 1) != 0) sys::fail_errno("write to an eventfd");
}

bool WaitableFlag::sleep(sys::Duration duration) const {
  if (duration > sys::Duration::zero()) sys::await_readable(fd(), duration);
  return !raised();
}

bool WaitableFlag::await_readable(int input) const {
  pollfd watched[] = {{fd(), POLLIN, 0}, {input, POLLIN, 0}};
  while (::poll(watched, 2, -1) < 0) {
    if (errno != EINTR) sys::fail_errno("wait for input");
  }
  return !raised();
}

}  // namespace millrace::batch
