#pragma once

#include <string>

#include "sys/io/fd.hpp"

// Unix stream sockets. Their paths may be longer than a socket address allows.
namespace millrace::sys {

// A listening socket that only this user can connect to. The constructor replaces a socket file that a killed
// process left, and refuses one that is in use. The destructor removes the file.
class UnixListener {
 public:
  explicit UnixListener(std::string path);
  UnixListener(const UnixListener&) = delete;
  UnixListener& operator=(const UnixListener&) = delete;
  ~UnixListener();

  int fd() const { return socket_.get(); }

  // Never blocks. Returns an empty descriptor if no client is waiting.
  UniqueFd accept();

 private:
  std::string path_;
  UniqueFd socket_;
};

// Returns an empty descriptor if no process listens at `path`.
UniqueFd connect_unix(const std::string& path);

}  // namespace millrace::sys
