#pragma once

#include <memory>
#include <string>
#include <vector>

#include "batch/run/runner.hpp"

namespace millrace::batch {

struct AgentSettings {
  std::vector<std::string> launchers{};
  sys::Duration lease = std::chrono::seconds(10);  // An agent that is silent for this long is lost.
};

// Long-lived copies of this program, started through launchers, that each run one job at a time. A job
// goes to whichever is free, so agents that are still queued hold nothing up. A lost one is replaced.
class AgentPool {
 public:
  AgentPool(AgentSettings settings, unsigned count, const WaitableFlag& abort);
  ~AgentPool();

  // Runners must not outlive this object.
  std::unique_ptr<Runner> make_runner();

 private:
  class Pool;
  class RemoteRunner;
  std::unique_ptr<Pool> pool_;
};

// An agent's whole life, on standard input and output.
int serve_as_agent();

}  // namespace millrace::batch
