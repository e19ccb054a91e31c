#include "control/server.hpp"

#include <doctest/doctest.h>
#include <sys/socket.h>

#include <atomic>
#include <optional>

#include "sys/io/directory.hpp"
#include "sys/io/files.hpp"
#include "sys/io/unix_socket.hpp"
#include "temporary_directory.hpp"

using namespace millrace;

namespace {

struct RunningServer {
  RunningServer() {
    const auto read = [this] {
      cli::Metrics metrics("p");
      metrics.text("name", "caf\xe9");
      metrics.flag("paused", "Paused.", is_paused);
      return metrics;
    };
    server.emplace(path, control::Handlers{read, [this](bool paused) { is_paused = paused; },
                                           [this] { is_stopped = true, is_stopped.notify_one(); }, nullptr});
  }

  static std::string read_to_end(const sys::UniqueFd& socket) {
    std::string text;
    char block[4096];
    while (const std::size_t got = sys::read_some(socket.get(), block, "socket")) text.append(block, got);
    return text;
  }

  // Closes its sending side after the request, as nc and socat do.
  std::string ask(std::string_view request) const {
    const sys::UniqueFd socket = sys::connect_unix(path);
    sys::write_all(socket.get(), request, "socket");
    ::shutdown(socket.get(), SHUT_WR);
    return read_to_end(socket);
  }

  TemporaryDirectory directory;
  std::string path = directory.path() + "/socket";
  std::atomic<bool> is_paused = false;
  std::atomic<bool> is_stopped = false;
  std::optional<control::Server> server;
};

}  // namespace

TEST_CASE_FIXTURE(RunningServer, "the control socket answers each request and closes the connection") {
  CHECK(ask("GET /status?x=1 HTTP/1.1\r\n\r\n").ends_with("{\"name\":\"caf\ufffd\",\"paused\":false}\n"));
  CHECK(ask("POST /pause HTTP/1.1\r\nContent-Length: 2\r\n\r\n{}").ends_with("\"paused\":true}\n"));
  CHECK(ask("GET /metrics HTTP/1.0\r\n\r\n").ends_with("\np_paused 1\n"));
  CHECK(ask("GET /stop HTTP/1.1\r\n\r\n").find("\r\nAllow: POST\r\n") != std::string::npos);
  CHECK(ask("GET /other HTTP/1.1\r\n\r\n").starts_with("HTTP/1.1 404"));
  CHECK(!ask("stop\r\n\r\n").starts_with("HTTP/1.1 200"));
  CHECK(!is_stopped);
}

TEST_CASE_FIXTURE(RunningServer, "a stop is answered even if the program ends at once") {
  const sys::UniqueFd silent = sys::connect_unix(path);
  const sys::UniqueFd socket = sys::connect_unix(path);
  sys::write_all(socket.get(), "POST /stop HTTP/1.1\r\n\r\n", "socket");
  is_stopped.wait(false);
  server.reset();
  CHECK(read_to_end(socket).ends_with("\"paused\":false}\n"));
  CHECK(!sys::exists(path));
}

TEST_CASE_FIXTURE(RunningServer, "a request takes effect even if its client does not wait for the answer") {
  for (int round = 0; round < 20; ++round) {
    is_paused = false;
    sys::write_all(sys::connect_unix(path).get(), "POST /pause HTTP/1.1\r\n\r\n", "socket");
    ask("GET /status HTTP/1.1\r\n\r\n");  // The earlier client has had its turn by the end of this.
    REQUIRE(ask("GET /status HTTP/1.1\r\n\r\n").ends_with("\"paused\":true}\n"));
  }
}

TEST_CASE("the control server leaves no descriptor open") {
  const auto before = sys::list_directory("/proc/self/fd");
  RunningServer().ask("GET /status HTTP/1.1\r\n\r\n");
  CHECK(sys::list_directory("/proc/self/fd") == before);
}
