#pragma once

#include <string>

#include "batch/run/runner.hpp"
#include "launch/frames.hpp"

// What ebatch and an agent say to each other. Setup is answered by Hello. Then each Task is answered by
// Accepted, any output and words, and Done. Alive may come at any time. When its input ends, an agent ends
// its job and leaves.
namespace millrace::batch::protocol {

inline constexpr launch::Protocol kProtocol{"ebatch", 2};
inline constexpr const char* kAgentOption = "--agent";

struct Setup {
  static constexpr std::uint8_t kType = 2;
  std::string directory;
  std::string shell;
  sys::Duration heartbeat{};
  void fields(auto& each) { each(directory, shell, heartbeat); }
};

struct Hello {
  static constexpr std::uint8_t kType = 3;
  std::string host;
  void fields(auto& each) { each(host); }
};

// The bodies of these are empty, or the bytes themselves.
enum : std::uint8_t { kAlive = 4, kAccepted, kStdout, kStderr, kNotice, kExplanation, kRestart };

struct Done {
  static constexpr std::uint8_t kType = 11;
  Outcome outcome;
  bool has_leftovers = false;
  void fields(auto& each) { each(outcome, has_leftovers); }
};

}  // namespace millrace::batch::protocol
