#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "sys/io/fd.hpp"
#include "sys/text/units.hpp"

namespace millrace::sys {

// An event loop on libuv. It and all that is attached to it belong to one thread, and it must outlive them.
class EventLoop {
 public:
  using Callback = std::function<void()>;
  struct Registration;
  struct Cancel {
    void operator()(Registration* registration) const;
  };

  // Its callback is called until it is reset, which that callback may do. Reset it before its descriptor
  // is closed.
  using Watch = std::unique_ptr<Registration, Cancel>;

  EventLoop();
  ~EventLoop();

  // Both make `fd` non-blocking, and also fire on an error or a hang-up. A descriptor takes one watch.
  [[nodiscard]] Watch when_readable(int fd, Callback callback);
  [[nodiscard]] Watch when_writable(int fd, Callback callback);
  [[nodiscard]] Watch every(Duration period, Callback callback);

  // Returns after stop(), or once nothing is watched. An exception from a callback leaves through here.
  void run();

  // No further callback is made in this run.
  void stop();

 private:
  struct State;
  Watch poll(int fd, int events, Callback callback);

  std::unique_ptr<State> state_;
};

// Bytes to and from a peer, without ever blocking.
class Connection {
 public:
  // Gets what arrives, and an empty view once when the peer has gone. It may destroy the connection.
  using Receiver = std::function<void(std::string_view)>;

  // For a socket, `outgoing` is a duplicate of `incoming`.
  Connection(EventLoop& loop, UniqueFd incoming, UniqueFd outgoing, Receiver receiver);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  // Sends what it can at once and the rest from the loop. What a departed peer cannot take is dropped.
  void send(std::string_view bytes);

 private:
  void receive();
  void send_backlog();

  EventLoop& loop_;
  UniqueFd incoming_;
  UniqueFd outgoing_;
  Receiver receiver_;
  std::string backlog_;
  std::size_t sent_ = 0;
  EventLoop::Watch reading_;
  EventLoop::Watch writing_;
};

}  // namespace millrace::sys
