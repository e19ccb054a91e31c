#include "sys/io/unix_socket.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "sys/error.hpp"
#include "sys/io/files.hpp"

namespace millrace::sys {
namespace {

// The socket address of a path. A path that is too long is reached through a descriptor of its directory.
class Address {
 public:
  explicit Address(const std::string& path) {
    std::string name = path;
    if (name.size() >= sizeof address_.sun_path) {
      directory_ = UniqueFd(::open(parent_directory(path).c_str(), O_PATH | O_CLOEXEC));
      name = fmt::format("/proc/self/fd/{}/{}", directory_.get(), path.substr(path.rfind('/') + 1));
    }
    if (name.size() >= sizeof address_.sun_path) fail("{}: a socket's name is limited to 80 bytes", path);
    address_.sun_family = AF_UNIX;
    name.copy(address_.sun_path, name.size());
  }

  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address_); }

 private:
  UniqueFd directory_;
  sockaddr_un address_{};
};

UniqueFd make_socket(int flags) {
  UniqueFd socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0));
  if (!socket) fail_errno("create a socket");
  return socket;
}

void remove_stale_socket(const std::string& path) {
  struct stat status{};
  if (::lstat(path.c_str(), &status) != 0) return;
  if (!S_ISSOCK(status.st_mode)) fail("{} exists and is not a socket: choose another name", path);
  if (connect_unix(path)) fail("another program listens on {}: choose another name", path);
  if (::unlink(path.c_str()) != 0) fail_errno("remove {}", path);
}

}  // namespace

UnixListener::UnixListener(std::string path) : path_(std::move(path)), socket_(make_socket(SOCK_NONBLOCK)) {
  remove_stale_socket(path_);
  // Linux gives the file the mode that the socket has before it is bound.
  if (::fchmod(fd(), 0600) != 0 || ::bind(fd(), Address(path_).get(), sizeof(sockaddr_un)) != 0 ||
      ::listen(fd(), SOMAXCONN) != 0) {
    fail_errno("listen on {}", path_);
  }
}

UnixListener::~UnixListener() { ::unlink(path_.c_str()); }

UniqueFd UnixListener::accept() {
  UniqueFd peer(::accept4(fd(), nullptr, nullptr, SOCK_CLOEXEC));
  if (!peer && errno != EAGAIN && errno != ECONNABORTED && errno != EINTR) fail_errno("accept on {}", path_);
  return peer;
}

UniqueFd connect_unix(const std::string& path) {
  UniqueFd socket = make_socket(0);
  const Address address(path);
  if (::connect(socket.get(), address.get(), sizeof(sockaddr_un)) == 0) return socket;
  if (errno != ENOENT && errno != ECONNREFUSED) fail_errno("connect to {}", path);
  return {};
}

}  // namespace millrace::sys
