#pragma once

#include <optional>
#include <string>
#include <vector>

#include "govern/limits/policy.hpp"
#include "sys/process/process.hpp"

namespace millrace::govern {

struct Call {
  std::string name;
  PolicyOptions flags;
  std::vector<std::string> command;
  std::optional<std::string> fallback;
};

// Runs a command with our stdin, stdout and signals under all that its policy says. Returns how we should
// end.
sys::Termination run_call(const Call& call);

}  // namespace millrace::govern
