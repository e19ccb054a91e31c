#include "launch/channel.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "sys/error.hpp"
#include "sys/time/clock.hpp"

namespace millrace::launch {
namespace {

bool is_disconnect(const sys::SystemError& error) {
  return error.code() == EPIPE || error.code() == ECONNRESET;
}

}  // namespace

Link Link::over_socket(sys::UniqueFd socket) {
  sys::UniqueFd copy = sys::duplicate(socket.get());
  return {std::move(socket), std::move(copy)};
}

Link Link::take_standard_streams() {
  Link link{sys::duplicate(STDIN_FILENO), sys::duplicate(STDOUT_FILENO)};
  const sys::UniqueFd nothing = sys::open_file("/dev/null", O_RDONLY);
  if (::dup2(nothing.get(), STDIN_FILENO) < 0 || ::dup2(STDERR_FILENO, STDOUT_FILENO) < 0) {
    sys::fail_errno("redirect the standard streams");
  }
  return link;
}

Channel::Channel(Link link, Protocol protocol) : link_(std::move(link)), reader_(protocol) {
  write(greeting(protocol));
}

bool Channel::send(const Message& message) { return write(frame(message)); }

bool Channel::write(std::string_view bytes) {
  const std::lock_guard lock(send_mutex_);
  try {
    sys::write_all(link_.outgoing.get(), bytes, "to the peer");
    return true;
  } catch (const sys::SystemError& error) {
    if (!is_disconnect(error)) throw;
    return false;
  }
}

std::optional<Message> Channel::receive(std::optional<sys::Duration> timeout) {
  const sys::Time started = sys::now();
  for (;;) {
    if (auto message = reader_.next(); message || closed_) return message;
    if (timeout && !sys::await_readable(fd(), *timeout - (sys::now() - started))) {
      return std::nullopt;
    }
    char block[1 << 16];
    std::size_t size = 0;
    try {
      size = sys::read_some(fd(), block, "from the peer");
    } catch (const sys::SystemError& error) {
      if (!is_disconnect(error)) throw;
    }
    reader_.feed({block, size});
    closed_ = size == 0;
  }
}

}  // namespace millrace::launch
