#include "sys/io/event_loop.hpp"

#include <doctest/doctest.h>
#include <sys/stat.h>

#include "sys/error.hpp"
#include "sys/io/files.hpp"
#include "sys/io/unix_socket.hpp"
#include "temporary_directory.hpp"

using namespace millrace::sys;

TEST_CASE("a connection delivers more than a socket holds, and then its end, in a long directory") {
  const TemporaryDirectory scratch;
  const std::string directory = scratch.path() + "/" + std::string(150, 'd');
  make_directories(directory);
  const std::string path = directory + "/socket";
  CHECK_FALSE(connect_unix(path));
  UnixListener listener(path);
  struct stat status{};
  REQUIRE(::stat(path.c_str(), &status) == 0);
  CHECK((status.st_mode & 077) == 0);

  EventLoop loop;
  const auto connect = [&](UniqueFd socket, Connection::Receiver receiver) {
    UniqueFd copy = duplicate(socket.get());
    return std::make_unique<Connection>(loop, std::move(socket), std::move(copy), std::move(receiver));
  };
  const std::string sent(3 << 20, 'x');
  std::string received;
  auto client = connect(connect_unix(path), [](std::string_view) {});
  const auto server = connect(listener.accept(), [&](std::string_view bytes) {
    received += bytes;
    if (received.size() == sent.size()) client.reset();
    if (bytes.empty()) loop.stop();
  });
  client->send(sent);
  loop.run();
  CHECK(received == sent);
  CHECK_THROWS_AS(UnixListener{path}, Error);
}

TEST_CASE("an exception from a callback leaves through run") {
  EventLoop loop;
  const auto timer = loop.every(Duration(1), [] { fail("from the timer"); });
  CHECK_THROWS_WITH(loop.run(), "from the timer");
}
