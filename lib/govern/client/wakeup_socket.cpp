// The socket is in the abstract namespace, so not even kill -9 leaves a file behind.

#include "govern/client/wakeup_socket.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include "sys/error.hpp"

namespace millrace::govern {
namespace {

sockaddr_un address_of(std::uint64_t waiter) {
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  fmt::format("millrace-govern-{}", waiter).copy(address.sun_path + 1, sizeof address.sun_path - 1);
  return address;
}

sys::UniqueFd open_socket() {
  return sys::UniqueFd(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
}

}  // namespace

WakeupSocket::WakeupSocket(std::uint64_t waiter) : socket_(open_socket()) {
  const sockaddr_un address = address_of(waiter);
  if (!socket_ || ::bind(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
    sys::fail_errno("create a socket to wait on");
}

void WakeupSocket::wait(sys::Duration pause) {
  if (sys::await_readable(socket_.get(), pause)) ::recv(socket_.get(), nullptr, 0, 0);
}

// Sending fails if the waiter is on another host or has left, and neither matters.
void WakeupSocket::wake(std::uint64_t waiter) {
  const sockaddr_un address = address_of(waiter);
  ::sendto(open_socket().get(), "", 1, 0, reinterpret_cast<const sockaddr*>(&address), sizeof address);
}

}  // namespace millrace::govern
