#include "sys/process/supervisor/protocol.hpp"

#include <sys/socket.h>

#include <cstring>
#include <span>

#include "sys/error.hpp"

namespace millrace::sys::supervision {
namespace {

// The fixed part of a Request. NUL-terminated strings follow it: the program, the directory, the arguments
// and the environment.
struct Header {
  RequestType type = RequestType::start;
  Command::Group group = Command::Group::own;
  std::int64_t number = 0;
  std::uint64_t string_bytes = 0;
  std::uint32_t arguments = 0;
  std::uint32_t enclosed = 0;  // A bit for each of the command's three descriptors that is not kNullDevice.
};

struct alignas(cmsghdr) Enclosure {
  char bytes[CMSG_SPACE(3 * sizeof(int))]{};
};

template <typename Plain>
std::span<char> bytes_of(Plain& plain) {
  return {reinterpret_cast<char*>(&plain), sizeof plain};
}

bool peer_is_gone() { return errno == EPIPE || errno == ECONNRESET; }

bool send_bytes(int socket, std::span<char> bytes, std::span<const int> descriptors = {}) {
  Enclosure enclosure;
  while (!bytes.empty()) {
    iovec part{bytes.data(), bytes.size()};
    msghdr message{};
    message.msg_iov = &part;
    message.msg_iovlen = 1;
    if (!descriptors.empty()) {
      message.msg_control = enclosure.bytes;
      message.msg_controllen = CMSG_SPACE(descriptors.size_bytes());
      cmsghdr* rights = CMSG_FIRSTHDR(&message);
      rights->cmsg_len = CMSG_LEN(descriptors.size_bytes());
      rights->cmsg_level = SOL_SOCKET;
      rights->cmsg_type = SCM_RIGHTS;
      std::memcpy(CMSG_DATA(rights), descriptors.data(), descriptors.size_bytes());
    }
    const ssize_t sent = ::sendmsg(socket, &message, MSG_NOSIGNAL);
    if (sent >= 0) {
      bytes = bytes.subspan(static_cast<std::size_t>(sent));
      descriptors = {};
    } else if (errno != EINTR) {
      if (peer_is_gone()) return false;
      fail_errno("write to the process supervisor's socket");
    }
  }
  return true;
}

bool receive_bytes(int socket, std::span<char> into, std::span<UniqueFd> descriptors = {}) {
  while (!into.empty()) {
    Enclosure enclosure;
    iovec part{into.data(), into.size()};
    msghdr message{};
    message.msg_iov = &part;
    message.msg_iovlen = 1;
    message.msg_control = enclosure.bytes;
    message.msg_controllen = sizeof enclosure.bytes;
    const ssize_t got = ::recvmsg(socket, &message, MSG_CMSG_CLOEXEC);
    if (got < 0 && errno == EINTR) continue;
    if (got == 0 || (got < 0 && peer_is_gone())) return false;
    if (got < 0) fail_errno("read from the process supervisor's socket");
    if ((message.msg_flags & MSG_CTRUNC) != 0) throw SystemError(EMFILE, "receive a command's descriptors");
    into = into.subspan(static_cast<std::size_t>(got));
    const cmsghdr* rights = CMSG_FIRSTHDR(&message);
    const std::size_t count = rights == nullptr ? 0 : (rights->cmsg_len - CMSG_LEN(0)) / sizeof(int);
    for (std::size_t n = 0; n < count && n < descriptors.size(); ++n) {
      int raw = -1;
      std::memcpy(&raw, CMSG_DATA(rights) + n * sizeof raw, sizeof raw);
      descriptors[n] = UniqueFd(raw);
    }
  }
  return true;
}

void decode_command(const Header& header, std::string_view strings, Request& request) {
  const auto take = [&strings] {
    std::string text(strings.data());
    strings.remove_prefix(text.size() + 1);
    return text;
  };
  Command& command = request.command;
  command.program = take();
  command.directory = take();
  while (command.argv.size() < header.arguments) command.argv.push_back(take());
  while (!strings.empty()) command.environment.push_back(take());
  command.group = header.group;
  std::size_t used = 0;
  unsigned bit = 1;
  for (int* fd : {&command.input, &command.output, &command.errors}) {
    *fd = (header.enclosed & bit) != 0 ? request.descriptors.at(used++).get() : kNullDevice;
    bit <<= 1;
  }
}

}  // namespace

bool send_start(int socket, const Command& command) {
  std::string message(sizeof(Header), '\0');
  const auto add = [&message](const std::string& text) { message.append(text.c_str(), text.size() + 1); };
  add(command.program);
  add(command.directory);
  for (const std::string& text : command.argv) add(text);
  for (const std::string& text : command.environment) add(text);

  Header header{.group = command.group,
                .string_bytes = message.size() - sizeof(Header),
                .arguments = static_cast<std::uint32_t>(command.argv.size())};
  std::array<int, 3> descriptors{};
  std::size_t used = 0;
  unsigned bit = 1;
  for (const int fd : {command.input, command.output, command.errors}) {
    if (fd != kNullDevice) {
      descriptors.at(used++) = fd;
      header.enclosed |= bit;
    }
    bit <<= 1;
  }
  std::memcpy(message.data(), &header, sizeof header);
  return send_bytes(socket, message, std::span(descriptors).first(used));
}

bool send_request(int socket, RequestType type, std::int64_t number, int enclosed) {
  Header header{.type = type, .number = number};
  return send_bytes(socket, bytes_of(header), std::span(&enclosed, enclosed >= 0 ? 1 : 0));
}

std::optional<Request> receive_request(int socket) {
  Header header;
  Request request;
  if (!receive_bytes(socket, bytes_of(header), request.descriptors)) return std::nullopt;
  std::string strings(header.string_bytes, '\0');
  if (!receive_bytes(socket, strings)) return std::nullopt;
  request.type = header.type;
  request.number = header.number;
  if (header.type == RequestType::start) decode_command(header, strings, request);
  return request;
}

bool send_report(int socket, const Report& report) {
  Report copy = report;
  return send_bytes(socket, bytes_of(copy));
}

std::optional<Report> receive_report(int socket) {
  Report report;
  if (!receive_bytes(socket, bytes_of(report))) return std::nullopt;
  return report;
}

}  // namespace millrace::sys::supervision
