#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <optional>

#include "sys/io/fd.hpp"
#include "sys/process/process.hpp"

// What a Supervisor and its process say to each other over a Unix socket. Both are the same executable, so
// structures cross as they lie in memory, and descriptors cross beside them.
namespace millrace::sys::supervision {

enum class RequestType : std::uint32_t {
  start,
  signal,    // `number` is the signal.
  end_tree,  // `number` is the grace in nanoseconds. Answered by `tree_ended`.
  retire,    // Watch the enclosed pipe instead of the socket, and leave when the tree is empty.
  hold,    // For the next command. `number` is the grace, or -1 to hold the enclosed descriptor only.
  pass_on,   // Hold the enclosed descriptor for the next command, which inherits it.
  keep,      // Hold the enclosed descriptor for all commands.
  release,   // Leave at once, killing nothing.
};

struct Request {
  RequestType type = RequestType::start;
  std::int64_t number = 0;
  Command command;                      // Its descriptors are those below.
  std::array<UniqueFd, 3> descriptors;  // As many as were sent.
};

struct Report {
  enum class Kind : std::uint32_t { stopped, ended, tree_ended };

  Kind kind = Kind::ended;
  int stop_signal = 0;
  Termination termination{};
  int left_processes = 0;
  int by_trigger = 0;
};

// Each of these returns false, or nothing, if the other side is gone.
bool send_start(int socket, const Command& command);
bool send_request(int socket, RequestType type, std::int64_t number = 0, int enclosed = -1);
std::optional<Request> receive_request(int socket);
bool send_report(int socket, const Report& report);
std::optional<Report> receive_report(int socket);

// The supervising process's whole life. Its socket is its standard input.
[[noreturn]] void serve();

}  // namespace millrace::sys::supervision
