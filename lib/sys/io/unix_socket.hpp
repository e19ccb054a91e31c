#pragma once

#include <string>

#include "sys/io/fd.hpp"

// Unix stream sockets. Their directory may be longer than a socket address.
namespace millrace::sys {

// A socket that only this user can reach. It replaces one that a killed process left, refuses one that is
// in use, and is removed by the destructor.
class UnixListener {
 public:
  explicit UnixListener(std::string path);
  UnixListener(const UnixListener&) = delete;
  UnixListener& operator=(const UnixListener&) = delete;
  ~UnixListener();

  int fd() const { return socket_.get(); }

  // Never blocks: the result is empty if no one is waiting.
  UniqueFd accept();

 private:
  std::string path_;
  UniqueFd socket_;
};

// Empty if no one listens at `path`.
UniqueFd connect_unix(const std::string& path);

}  // namespace millrace::sys
