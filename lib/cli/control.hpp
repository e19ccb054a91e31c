#pragma once

#include <functional>
#include <memory>
#include <string>

#include "cli/metrics.hpp"

namespace millrace::cli {

// How a long run is watched and steered. Each function is called from a thread of the ControlPanel.
struct Controls {
  std::function<Readings()> read;
  std::function<void(bool)> set_paused;
  std::function<void()> stop;
  std::function<std::string()> progress;  // The line for a terminal. Without it, none is shown.
};

// For as long as it lives, serves HTTP on the Unix socket of --control and keeps the progress line fresh.
// With neither a socket nor a terminal it starts no thread.
class ControlPanel {
 public:
  // An empty `socket` means none. Throws if it cannot listen there.
  ControlPanel(const std::string& socket, Controls controls);
  ~ControlPanel();

 private:
  class Server;
  std::unique_ptr<Server> server_;
};

}  // namespace millrace::cli
