#include "cli/control.hpp"

#include <http_parser.h>

#include <list>
#include <optional>
#include <thread>

#include "cli/terminal.hpp"
#include "sys/error.hpp"
#include "sys/io/loop.hpp"
#include "sys/io/unix_socket.hpp"

namespace millrace::cli {
namespace {

constexpr std::size_t kMostClients = 64;
constexpr auto kRedrawPeriod = std::chrono::milliseconds(250);

struct Response {
  http_status status;
  std::string body;
  std::string_view headers = "Content-Type: text/plain\r\n";

  std::string text() const {
    return fmt::format("HTTP/1.1 {} {}\r\n{}Content-Length: {}\r\nConnection: close\r\n\r\n{}",
                       static_cast<int>(status), http_status_str(status), headers, body.size(), body);
  }
};

// One request, put together from the pieces in which it arrives.
class Request {
 public:
  Request() { http_parser_init(&parser_, HTTP_REQUEST); }

  void take(std::string_view bytes) {
    http_parser_settings settings{};
    settings.on_url = [](http_parser* parser, const char* at, std::size_t size) {
      static_cast<Request*>(parser->data)->url_.append(at, size);
      return 0;
    };
    settings.on_message_complete = [](http_parser* parser) {
      static_cast<Request*>(parser->data)->is_whole_ = true;
      return 1;  // Whatever follows is not read.
    };
    parser_.data = this;
    http_parser_execute(&parser_, &settings, bytes.data(), bytes.size());
  }

  bool is_whole() const { return is_whole_; }
  bool is_over() const { return is_whole_ || parser_.http_errno != HPE_OK; }
  bool has_method(http_method method) const { return parser_.method == method; }
  std::string_view path() const { return std::string_view(url_).substr(0, url_.find('?')); }

 private:
  http_parser parser_{};
  std::string url_;
  bool is_whole_ = false;
};

Response answer(const Request& request, const Controls& controls) {
  if (!request.is_whole()) return {HTTP_STATUS_BAD_REQUEST, "this socket speaks HTTP\n"};
  const std::string_view path = request.path();
  if (path == "/pause" || path == "/resume" || path == "/stop") {
    if (!request.has_method(HTTP_POST))
      return {HTTP_STATUS_METHOD_NOT_ALLOWED, "use POST\n", "Allow: POST\r\n"};
    path == "/stop" ? controls.stop() : controls.set_paused(path == "/pause");
  } else if (path != "/status" && path != "/metrics") {
    return {HTTP_STATUS_NOT_FOUND, "use GET /status or /metrics, or POST /pause, /resume or /stop\n"};
  } else if (!request.has_method(HTTP_GET)) {
    return {HTTP_STATUS_METHOD_NOT_ALLOWED, "use GET\n", "Allow: GET\r\n"};
  }
  const Readings readings = controls.read();
  if (path != "/metrics") return {HTTP_STATUS_OK, readings.json(), "Content-Type: application/json\r\n"};
  return {HTTP_STATUS_OK, readings.metrics(), "Content-Type: text/plain; version=0.0.4; charset=utf-8\r\n"};
}

}  // namespace

class ControlPanel::Server {
 public:
  Server(const std::string& socket, Controls controls) : controls_(std::move(controls)) {
    if (!socket.empty()) listener_.emplace(socket);
    thread_ = std::jthread([this] {
      try {
        serve();
      } catch (const std::exception& error) {
        // The run itself is sound, and matters more.
        say(fmt::format("the control socket is closed: {}", error.what()));
        listener_.reset();
      }
    });
  }

  ~Server() { farewell_.write_end.reset(); }

 private:
  struct Client {
    Request request;
    std::optional<sys::Connection> connection;
  };
  using Clients = std::list<Client>;

  void serve() {
    sys::Loop loop;
    Clients clients;
    std::optional<ProgressLine> line;
    std::vector<sys::Loop::Watch> watches;
    watches.push_back(loop.when_readable(farewell_.read_end.get(), [&] { loop.stop(); }));
    if (listener_) watches.push_back(loop.when_readable(listener_->fd(), [&] { admit(loop, clients); }));
    if (controls_.progress) {
      line.emplace();
      watches.push_back(loop.every(kRedrawPeriod, [&] { line->show(controls_.progress()); }));
    }
    loop.run();
  }

  void admit(sys::Loop& loop, Clients& clients) {
    sys::UniqueFd peer = listener_->accept();
    if (!peer) return;
    // Clients that never speak must not use up the descriptors of the run.
    if (clients.size() >= kMostClients) clients.pop_front();
    const auto client = clients.emplace(clients.end());
    sys::UniqueFd outgoing = sys::duplicate(peer.get());
    client->connection.emplace(
        loop, std::move(peer), std::move(outgoing),
        [this, &clients, client](std::string_view bytes) { hear(clients, client, bytes); });
  }

  void hear(Clients& clients, Clients::iterator client, std::string_view bytes) {
    if (client->request.is_over()) return;
    if (!bytes.empty()) {
      client->request.take(bytes);
      if (!client->request.is_over()) return;
      client->connection->send(answer(client->request, controls_).text());
    }
    client->connection->when_sent([&clients, client] { clients.erase(client); });
  }

  Controls controls_;
  std::optional<sys::UnixListener> listener_;
  sys::Pipe farewell_ = sys::make_pipe();
  std::jthread thread_;
};

ControlPanel::ControlPanel(const std::string& socket, Controls controls) {
  if (!stderr_is_terminal()) controls.progress = nullptr;
  if (!socket.empty() || controls.progress) server_ = std::make_unique<Server>(socket, std::move(controls));
}

ControlPanel::~ControlPanel() = default;

}  // namespace millrace::cli
