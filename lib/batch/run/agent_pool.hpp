#pragma once

#include <memory>
#include <string>
#include <vector>

#include "batch/run/runner.hpp"

namespace millrace::batch {

// The values of --launcher and --lease.
struct AgentSettings {
  std::vector<std::string> launchers{};
  sys::Duration lease = std::chrono::seconds(10);  // An agent that is silent for this long is lost.
};

// Runs jobs on other machines. An agent is a long-lived ebatch process that a launcher such as ssh or srun
// has started, and that runs one job at a time. A job goes to any free agent, so agents that are still queued
// cause no delay. A lost agent is replaced.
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

// The main function of an agent, which speaks run/protocol.hpp on stdin and stdout.
int serve_as_agent();

}  // namespace millrace::batch
