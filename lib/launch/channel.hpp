#pragma once

#include <mutex>
#include <optional>

#include "launch/frames.hpp"
#include "sys/io/fd.hpp"
#include "sys/text/units.hpp"

namespace millrace::launch {

// The connection to a peer (another Millrace process): one descriptor to read its messages from, and one to
// write messages to.
struct Link {
  sys::UniqueFd incoming;
  sys::UniqueFd outgoing;

  static Link over_socket(sys::UniqueFd socket);

  // For a program that was started as a peer. It takes over stdin and stdout, and redirects them to /dev/null
  // and stderr, so that no library or child process can corrupt the messages.
  static Link take_standard_streams();
};

// Sends and receives messages over a Link, with blocking I/O. Any thread may send, and one at a time may
// receive.
class Channel {
 public:
  Channel(Link link, Protocol protocol);

  // False if the peer has gone.
  bool send(const Message& message);

  // Nothing if the peer has gone, or once `timeout` has run out: closed() tells which.
  std::optional<Message> receive(std::optional<sys::Duration> timeout = std::nullopt);
  bool closed() const { return closed_; }

  // For poll(). Messages may already be buffered, so first call receive() with a zero timeout until it
  // returns nothing.
  int fd() const { return link_.incoming.get(); }

 private:
  bool write(std::string_view bytes);

  Link link_;
  FrameReader reader_;
  bool closed_ = false;
  std::mutex send_mutex_;
};

}  // namespace millrace::launch
